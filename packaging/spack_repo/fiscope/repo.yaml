# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
repo:
  namespace: fiscope
  api: v2.0
