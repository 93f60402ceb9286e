"""Small SCL sources for the tests of the virtual PLC."""

from codegen.plc.cpu import Cpu

OPERANDS = """
VAR
   b : Bool; i : Int; j : Int; u : UInt; d : DInt; e : DInt; ud : UDInt;
   w : Word; dw : DWord; r : Real; q : Real; lr : LReal;
   table : Array[-1..2] of Int;
END_VAR
VAR_TEMP
   k : DInt; n : Int; scratch : Array[0..3] of DInt; pair : Struct a : Int; END_STRUCT;
END_VAR
VAR CONSTANT LO : DInt := -10; HI : DInt := 10; END_VAR
"""


def block(body, declarations=OPERANDS, name="Fb"):
    return f'FUNCTION_BLOCK "{name}"\n{declarations}\nBEGIN\n{body}\nEND_FUNCTION_BLOCK\n'


def run(body, before="", **statics):
    """Call a block with this body once, and give its instance."""
    instance = Cpu(before + block(body), max_loop_passes=10_000).instance("Fb")
    for name, value in statics.items():
        instance[name] = value
    instance.call()
    return instance


def line_of(text, marker):
    return text[: text.index(marker)].count("\n") + 1
