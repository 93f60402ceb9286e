"""The three boards, as strict emulators that run a firmware image in Unicorn."""

from codegen.host.emulator.boards.chip import Chip
from codegen.host.emulator.boards.lpc1768 import Lpc1768
from codegen.host.emulator.boards.s3c2410 import S3c2410
from codegen.host.emulator.boards.stm32f103 import Stm32f103

CHIPS: dict[str, type[Chip]] = {chip.board.name: chip for chip in (Lpc1768, Stm32f103, S3c2410)}
