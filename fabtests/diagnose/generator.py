# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Draws faulty MPI programs from seeds, as arguments for generated.c."""

import dataclasses
import random

SOURCE = "fabtests/diagnose/generated.c"
EXCHANGES = ["halo", "shift", "token", "workers"]
# A rank that skips one of these holds up the others, which a broadcast's leaf does not.
COLLECTIVES = ["allreduce", "allgather", "alltoall"]
OF_MESSAGES = ["skip-send", "send-tag", "receive-tag", "send-communicator", "receive-communicator",
               "short-buffer"]
OF_COLLECTIVES = ["skip-collective", "other-collective"]
OF_RANKS = ["sleep", "spin", "stop"]


@dataclasses.dataclass(frozen=True)
class Program:
    ranks: int
    patterns: tuple[str, ...]
    steps: int
    length: int
    tags: str
    fault: str
    culprit: int
    step: int

    def arguments(self) -> list[object]:
        return [",".join(self.patterns), self.steps, self.length, self.tags, self.fault,
                self.culprit, self.step]

    def mended(self) -> "Program":
        return dataclasses.replace(self, fault="none")


def draw(seed: int) -> Program:
    dice = random.Random(seed)
    fault = dice.choice(OF_MESSAGES + 2 * OF_COLLECTIVES + OF_RANKS)
    needed = dice.choice(COLLECTIVES if fault in OF_COLLECTIVES else EXCHANGES)
    others = [name for name in EXCHANGES + COLLECTIVES + ["bcast"] if name != needed]
    patterns = [needed, *dice.sample(others, dice.randrange(3))]
    if fault not in OF_COLLECTIVES:
        dice.shuffle(patterns)
    else:
        patterns.sort(key=lambda name: (name == "bcast", dice.random()))
    ranks, steps = dice.randint(3, 6), dice.randint(1, 12)
    return Program(ranks, tuple(patterns), steps, dice.choice([8, 512, 4096, 100_000]),
                   dice.choice(["fixed", "rising"]), fault, dice.randrange(ranks),
                   dice.randrange(steps))
