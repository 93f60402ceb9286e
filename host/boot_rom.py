"""What the LPC1768's boot ROM demands of an image."""

import struct

from codegen.errors import CheckError

PROTECTION_ADDRESS = 0x2FC
UNPROTECTED = b"\xff" * 4


def check_lpc1768_image(image: bytes) -> None:
    word = image[PROTECTION_ADDRESS : PROTECTION_ADDRESS + 4]
    if word != UNPROTECTED:
        raise CheckError(
            f"the image holds 0x{word[::-1].hex().upper()} at 0x{PROTECTION_ADDRESS:X}, where "
            "the LPC1768 reads its code-protection word; anything but 0xFFFFFFFF is refused, "
            "since some values lock the chip for good"
        )
    if sum(struct.unpack_from("<8I", image)) % 2**32:
        raise CheckError("the image's vector checksum is wrong, so the LPC1768 would not start it")
