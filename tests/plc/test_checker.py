"""Each rule of the checker refuses a source, and names the line."""

import pytest
from support.scl import block, line_of

from codegen.plc.cpu import Cpu
from codegen.plc.errors import SclError

CALLEES = """
FUNCTION "Fc" : Void
VAR_INPUT a : Int; END_VAR VAR_OUTPUT y : DInt; END_VAR VAR_IN_OUT z : DInt; END_VAR
BEGIN #y := #a; END_FUNCTION
FUNCTION_BLOCK "Inner" VAR_INPUT a : Int; END_VAR BEGIN END_FUNCTION_BLOCK
"""


def assert_refused(text, marker, reason):
    with pytest.raises(SclError, match=reason) as caught:
        Cpu(text)
    assert str(caught.value).startswith(f"line {line_of(text, marker)}: ")


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("#i := #d;", "DInt does not convert implicitly to Int"),
        ("#r := #d;", "DInt does not convert implicitly to Real"),
        ("#d := #r;", "Real does not convert"),
        ("#r := #lr;", "LReal does not convert"),
        ("#dw := #d;", "DInt does not convert"),
        ("#u := #i;", "Int does not convert"),
        ("#i := #b;", "Bool does not convert"),
        ("#b := 1;", "1 does not fit Bool"),
        ("#d := #i + 50000;", "50000 does not fit Int"),
        ("#d := #d * 0.5;", "0.5 does not fit DInt"),
        ("#d := INT#40000;", "40000 does not fit Int"),
        ("#d := 200 * 200;", "two bare literals"),
        ("#d := #d + #ud;", "do not mix"),
        ("#r := #r * #d;", "do not mix"),
        ("#d := #d AND 255;", "AND takes Bool or bit string"),
        ("#dw := #dw + 1;", "takes integer or real"),
        ("#b := #dw > 1;", "takes integer or real"),
        ("#r := #r MOD 2;", "MOD takes integer"),
        ("#u := -#u;", "cannot be negated"),
        ("#d := DINT#-5;", "unconfirmed"),
        ("#d := -2147483648;", "most negative DInt"),
        ("#b := #i = -32768;", "most negative Int"),
        ("#d := LINT_TO_DINT(#d);", "no 64-bit"),
        ("#d := REAL_TO_DINT(#r);", "use ROUND or TRUNC"),
        ("#d := INT_TO_DINT(#d);", "DInt does not convert"),
        ("#d := SHR(IN := #d, N := #i);", "unsigned"),
        ("#d := SHR(#d, 1);", r"write SHR\(IN := "),
        ("#d := MAX(IN1 := #d, IN2 := 0);", "needs a typed value"),
        ("#d := LIMIT(MN := #LO, IN := #i, MX := #HI);", "one type throughout"),
        ("#b := MIN(IN1 := #d, IN2 := #e) > 0;", "before comparing"),
        ("#r := EXP(#r);", "unsupported instruction EXP"),
        ("#missing := 1;", "not declared"),
        ("d := 1;", "syntax error"),
        ("#d := 1 #e := 2;", "syntax error at '#e"),
        ("IF #b THEN#d := 1; END_IF #e := 2;", "syntax error"),
        ("#LO := 1;", "cannot be written"),
        ("#i := #table[3];", "index 3 is outside"),
        ("#i := #table[#r];", "an index takes integer"),
        ("#i := #d[0];", "not an array"),
        ("#i := #pair.other;", "no member other"),
        ("#scratch := #table;", "does not convert"),
        ("IF #d THEN ; END_IF;", "to Bool"),
        ("CASE #d OF 1..3: ; 3: ; END_CASE;", "overlaps"),
        ("CASE #d OF #e: ; END_CASE;", "a literal or a constant"),
        ("EXIT;", "outside a loop"),
        ("FOR #d := 0 TO 1 DO ; END_FOR;", "signed integer in VAR_TEMP"),
        ("FOR #n := 0 TO #d DO ; END_FOR;", "DInt does not convert"),
        ("FOR #k := 0 TO 1 DO #k := 1; END_FOR;", "must not change"),
        ("FOR #k := 0 TO #d - 1 DO #d := 1; END_FOR;", "must not change"),
        ("FOR #k := 0 TO 1 DO FOR #k := 0 TO 1 DO ; END_FOR; END_FOR;", "must not change"),
        ('"Later"();', "must come before"),
        ('"Fb"();', "must come before"),
        ('"Inner"(a := 1);', "through an instance"),
        ('"Fc"(a := 1, y => #d);', "lacks z"),
        ('"Fc"(a := 1, y := #d, z := #e);', "write y =>"),
        ('"Fc"(a := 1, a := 1, y => #d, z := #e);', "given twice"),
        ('"Fc"(a := 1, y => #d, z := #d);', "one variable is given for two"),
        ('"Fc"(a := 1, y => #d, z := #i);', "needs a variable of DInt"),
        ('"Fc"(a := 1, y => #i, z := #e);', "DInt does not convert"),
        ('"Fc"(a := 1, y => #d, z := 1);', "a variable is needed"),
        ('"Fc"(other := 1);', "no parameter other"),
        ('#d := "Fc"(a := 1, y => #d, z := #e);', "no result"),
        ("ABS(#d);", "must be assigned"),
    ],
)
def test_statement_is_refused(statement, reason):
    text = CALLEES + block(f"{statement} // here") + block("", name="Later")
    assert_refused(text, "// here", reason)


@pytest.mark.parametrize(
    ("declarations", "reason"),
    [
        ("VAR x : LInt; END_VAR", "no 64-bit"),
        ("VAR x : Int; X : Int; END_VAR", "declared twice"),
        ("VAR Time : Int; END_VAR", "keyword"),
        ("VAR limit : Int; END_VAR", "keyword"),
        ("VAR MD4 : Int; END_VAR", "address"),
        ("VAR int_to_dint : Int; END_VAR", "instruction"),
        ("VAR a__b : Int; END_VAR", "single inner underscores"),
        ("VAR a_ : Int; END_VAR", "single inner underscores"),
        (f"VAR {'a' * 129} : Int; END_VAR", "128 characters"),
        ("VAR x : Int := 32768; END_VAR", "does not fit Int"),
        ("VAR x : Array[0..1] of Int := [1, 2]; END_VAR", "list of start values"),
        ("VAR x : Array[0..1, 0..1] of Int; END_VAR", "one dimension"),
        ("VAR x : Array[0..1] of Array[0..1] of Int; END_VAR", "cannot hold arrays"),
        ("VAR x : Array[1..0] of Int; END_VAR", "no elements"),
        ("VAR x : Array[0..2000000000] of Int; END_VAR", "larger than the work memory"),
        ("VAR CONSTANT x : Array[0..1] of Int; END_VAR", "VAR CONSTANT is unconfirmed"),
        ("VAR CONSTANT x : Int; END_VAR", "needs a value"),
        ("VAR_TEMP x : Int := 1; END_VAR", "no start value"),
        ('VAR_TEMP x : "Inner"; END_VAR', "multi-instance belongs"),
        ('VAR x : "Fc"; END_VAR', "not a type"),
        (f"VAR {'s : Struct ' * 9} x : Int; {'END_STRUCT; ' * 9} END_VAR", "8 deep"),
    ],
)
def test_declaration_is_refused(declarations, reason):
    assert_refused(CALLEES + block("", declarations), declarations, reason)


def data_block(members, start_values="", access="TRUE"):
    return (
        f"DATA_BLOCK \"T\" {{ S7_Optimized_Access := '{access}' }}\n"
        f"STRUCT {members} END_STRUCT;\nBEGIN\n{start_values}\nEND_DATA_BLOCK\n"
    )


TABLE = "w : Array[0..1] of Int;"
MANY_STRUCTS = " ".join(f"s{n} : Struct x : Int; END_STRUCT;" for n in range(253))


@pytest.mark.parametrize(
    ("text", "marker", "reason"),
    [
        (data_block(TABLE, "w[2] := 1;"), "w[2]", "no element 2"),
        (data_block(TABLE, "w[0] := 40000;"), "w[0]", "does not fit Int"),
        (data_block(TABLE, "v[0] := 1;"), "v[0]", "no member v"),
        (data_block("w : Array[0..20000] of DInt;", access="FALSE"), "DATA", "standard-access"),
        (data_block("w : Array[40000..40001] of Int;", access="FALSE"), "w :", "does not fit Int"),
        (data_block(MANY_STRUCTS), "DATA", "252 structs"),
        (data_block(TABLE) + block("", name="t"), "FUNCTION", "defined twice"),
        ('FUNCTION "F" : Void\nVAR x : Int; END_VAR BEGIN END_FUNCTION', "VAR", "no static"),
        (block("#x := 1;", "VAR_INPUT x : Int; END_VAR"), "#x", "cannot be written"),
        ('FUNCTION "F" : Void\nBEGIN', "BEGIN", "ends inside a block"),
    ],
    ids=range(10),
)
def test_source_is_refused(text, marker, reason):
    assert_refused(text, marker, reason)


def call_chain(length, temps=""):
    calls = [""] + [f'"F{n}"();' for n in range(length - 1)]
    return "".join(
        f'FUNCTION "F{n}" : Void {temps} BEGIN {call} END_FUNCTION\n'
        for n, call in enumerate(calls)
    )


def test_call_depth_is_16():
    assert Cpu(call_chain(16)).call("F15") == {}
    assert_refused(call_chain(17), '"F16"', "more than 16 deep")


def test_temp_memory_counts_the_blocks_called():
    temps = "VAR_TEMP x : Array[1..2048] of DInt; END_VAR"
    assert Cpu(call_chain(2, temps)).call("F1") == {}
    assert_refused(call_chain(3, temps), '"F2"', "24576 bytes of temp")
