"""Unicorn, set up as one of the two cores."""

import unicorn
from unicorn import arm_const as arm

from codegen.targets.catalog import Core

PAGE = 0x1000
CODE = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
DATA = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
IT_STATE = 0x0600_FC00


def new_cpu(core: Core) -> unicorn.Uc:
    if core == "m3":
        # The model sets the profile. UC_MODE_MCLASS would force a Cortex-M33, with its DSP and FPU.
        cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        cpu.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M3)
    else:
        # ARMv4T like the ARM920T: Unicorn's ARM926 would accept ARMv5 instructions.
        cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM)
        cpu.ctl_set_cpu_model(arm.UC_CPU_ARM_TI925T)
    return cpu


def clear_it_state(cpu: unicorn.Uc) -> None:
    """Every memory hook on a Cortex-M3 must call this.

    For a hook inside an IT block, Unicorn stores the block's state and leaves it there, so the
    first instructions after the next branch would be conditional too.
    """
    if (status := cpu.reg_read(arm.UC_ARM_REG_CPSR)) & IT_STATE:
        cpu.reg_write(arm.UC_ARM_REG_CPSR, status & ~IT_STATE)


def whole_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE
