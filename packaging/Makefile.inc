# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
EXTRA_DIST += packaging/debian-control packaging/fiscope.pc.in packaging/fiscope-nic.pc.in \
	packaging/fiscope.spec.in packaging/modulefile.in packaging/spack_repo fiscope.spec

# Each directory becomes its path from the directory $$from, so that the prefix can be moved.
FILL_IN = relative() { $(RELATIVE)="$$from" "$$1"; } && sed \
	-e "s|[@]prefix@|$$(relative '$(prefix)')|" \
	-e "s|[@]bindir@|$$(relative '$(bindir)')|" \
	-e "s|[@]libdir@|$$(relative '$(libdir)')|" \
	-e "s|[@]includedir@|$$(relative '$(includedir)')|" \
	-e "s|[@]mandir@|$$(relative '$(mandir)')|" \
	-e "s|[@]pkgconfigdir@|$$(relative '$(pkgconfigdir)')|" \
	-e 's|[@]PACKAGE_VERSION@|$(PACKAGE_VERSION)|' \
	-e 's|[@]FABRIC_CFLAGS@|$(FABRIC_CFLAGS)|' \
	-e 's|[@]FABRIC_LIBS@|$(FABRIC_LIBS)|' \
	-e 's|[@]FABRIC_LIBDIR@|$(FABRIC_LIBDIR)|'

pkgconfig_DATA = fiscope.pc fiscope-nic.pc
$(pkgconfig_DATA): packaging/fiscope.pc.in packaging/fiscope-nic.pc.in Makefile
	$(AM_V_GEN)from='$(pkgconfigdir)' && $(FILL_IN) $(srcdir)/packaging/$@.in >$@

modulefiledir = $(datadir)/modulefiles/fiscope
modulefile_DATA = modulefile/$(PACKAGE_VERSION)
$(modulefile_DATA): packaging/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) modulefile && from='$(modulefiledir)' && \
		$(FILL_IN) $(srcdir)/packaging/modulefile.in >$@

# The spec file goes at the top of the tarball, where rpmbuild -tb looks for it.
fiscope.spec: packaging/fiscope.spec.in configure.ac
	$(AM_V_GEN)sed 's|[@]PACKAGE_VERSION@|$(PACKAGE_VERSION)|' $(srcdir)/packaging/fiscope.spec.in >$@

CLEANFILES += $(pkgconfig_DATA) $(modulefile_DATA)
DISTCLEANFILES = fiscope.spec
