"""Hand-written SCL functions for the arithmetic that does not fit one DInt operation.

`source(block, prefix)` is the text of the FUNCTION `"<prefix>_<block>"`. Every parameter and
result is a DInt, no function calls another, and none overflows within the ranges given here.
A wide number is high * 2^32 + middle * 2^16 + low, with middle and low in 0..65535.

WideAdd : Void
    "P_WideAdd"(a := #a, b := #b, high := #high, middle := #middle, low := #low);
    Inputs a, b within +-(2^31 - 1); in-outs high, middle, low (three different variables).
    Adds a * b exactly. The number is within +-2^62 before and after.

WideShift : DInt
    #y := "P_WideShift"(high := #high, middle := #middle, low := #low, shift := 20);
    All inputs; shift in 0..62. Gives floor(number / 2^shift), saturated to +-(2^31 - 1).
    The caller has already added the rounding half.

Divide : DInt
    #y := "P_Divide"(a := #a, b := #b, shift := 12);
    All inputs; |a| <= 2^30, 1 <= b <= 2^30, shift in 0..31, |result| < 2^29.
    Gives floor(a * 2^shift / b + 1/2) exactly.
"""

from importlib.resources import files
from string import Template

BLOCKS = ("WideAdd", "WideShift", "Divide")


def source(block: str, prefix: str) -> str:
    """One of `BLOCKS` as ASCII text with LF line ends. `prefix` is a plain SCL name."""
    text = files(__name__).joinpath(f"{block}.scl").read_text(encoding="ascii")
    return Template(text).substitute(prefix=prefix)
