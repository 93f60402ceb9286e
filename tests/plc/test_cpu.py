"""Blocks, statements and data, as an external source uses them."""

import numpy as np
import pytest
from support.scl import block, line_of, run

from codegen.plc.cpu import Cpu
from codegen.plc.errors import SclError

SOURCE = """
TYPE "Io"
VERSION : 0.1
   STRUCT
      gain : DInt := 3;
      x : Array[0..1] of Int;
   END_STRUCT;
END_TYPE

DATA_BLOCK "Weights"
TITLE = Two weights; and a struct
{ S7_Optimized_Access := 'TRUE' }
AUTHOR : codegen
VERSION : 0.1
NON_RETAIN
   VAR
      w { ExternalWritable := 'False'} : Array[0..1] of Int;
      io : "Io";
      "name" : DInt;
   END_VAR
BEGIN
   w[0] := 300;
   W[ 1 ] (* spaced out *) := -32768;
   io.x[1] := 16#7F;
   "name" := -2_147_483_648;
END_DATA_BLOCK

FUNCTION "Dot" : DInt
   VAR_INPUT x : Array[0..#LAST] of Int; END_VAR
   VAR_TEMP i : Int; END_VAR
   VAR CONSTANT LAST : Int := 1; END_VAR
BEGIN
   #Dot := 0;
   for #I := 0 to #LAST do
      #dot += INT_TO_DINT("weights".w[#i]) * #x[#i];
   end_for;
END_FUNCTION

FUNCTION_BLOCK "Sum"
   VAR_INPUT step : DInt; END_VAR
   VAR_OUTPUT total : DInt; END_VAR
   VAR_IN_OUT calls : Int; END_VAR
BEGIN
   #total := #total + #step;
   #calls += 1;
END_FUNCTION_BLOCK

FUNCTION_BLOCK "Net"
   VAR_INPUT x : Array[0..1] of Int; END_VAR
   VAR_OUTPUT y : DInt; ticks : DInt; END_VAR
   VAR first : "Sum"; second : "Sum"; END_VAR
   VAR RETAIN calls : Int; END_VAR
BEGIN
   REGION outer (with) free text; IF
      REGION inner
         #first(step := "Dot"(x := #x), calls := #calls, total => #y);  // END_REGION
      END_REGION
      (/* translatable */)
      #second(calls := #calls);
      #ticks := #second.total;
   END_REGION
END_FUNCTION_BLOCK

DATA_BLOCK "Net_DB"
"Net"
BEGIN
   second.step := 1;
END_DATA_BLOCK
"""


@pytest.mark.parametrize(
    "text", [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n")], ids=["LF", "BOM"]
)
def test_instances_keep_their_state_and_inputs(text):
    cpu = Cpu(text)
    net = cpu.instance("Net_DB")
    assert net.call(x=np.array([2, 0], np.int16)) == {"y": 600, "ticks": 1}
    assert net.call() == {"y": 1200, "ticks": 2}
    assert cpu.data("Net_DB")["calls"] == 4
    assert cpu.instance("Net").call(x=[0, 1]) == {"y": -32768, "ticks": 0}
    assert cpu.instance("Sum").call(step=5, calls=1) == {"total": 5, "calls": 2}


def test_code_sees_a_changed_actual_value():
    cpu = Cpu(SOURCE)
    weights = cpu.data("Weights")
    assert weights["io"] == {"gain": 3, "x": [0, 127]}
    assert weights["name"] == -(2**31)
    weights["w", 0] = 7
    assert cpu.call("Dot", x=[2, 0]) == {"Dot": 14}
    weights["w"] = [1, 10]
    assert cpu.call("Dot", x=[2, 3]) == {"Dot": 32}


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"x": [0, 40000]}, "does not fit Int"),
        ({"x": [0, 1.5]}, "does not fit Int"),
        ({"x": [0]}, "1 values do not fit"),
        ({"y": 1}, "no input y"),
    ],
)
def test_wrong_input_is_refused(inputs, reason):
    with pytest.raises(SclError, match=reason):
        Cpu(SOURCE).instance("Net").call(**inputs)


def test_fault_names_the_line_inside_the_called_block():
    cpu = Cpu(SOURCE)
    cpu.data("Weights")["w", 0] = -32768
    with pytest.raises(SclError, match="overflow") as caught:
        cpu.instance("Net").call(x=[-32768, -32768])
    assert caught.value.line == line_of(SOURCE, "#dot +=")


def test_function_must_assign_its_result():
    with pytest.raises(SclError, match="#F is read before it is assigned"):
        Cpu('FUNCTION "F" : Int BEGIN END_FUNCTION').call("F")


CASE = "CASE #e OF -1, 1: #d := 1; 2..4: #d := 2; #d += 1; #HI: #d := 4; ELSE #d := 5; END_CASE;"
IF = "IF #e < 0 THEN #e := 0; #d := 1; ELSIF 4 / #e > 1 THEN #d := 2; ELSE #d := 3; END_IF;"


@pytest.mark.parametrize(
    ("body", "e", "d"),
    [
        *[(CASE, e, d) for e, d in [(-1, 1), (4, 3), (10, 4), (0, 5)]],
        *[(IF, e, d) for e, d in [(-1, 1), (1, 2), (9, 3)]],
        ("FOR #k := 5 TO 1 BY -2 DO #d := #d * 10 + #k; END_FOR;", 0, 531),
        ("FOR #k := 1 TO #e DO #d += 1; END_FOR;", 0, 0),
        ("FOR #k := 1 TO 4 DO IF #k = 2 THEN CONTINUE; END_IF; #d += #k; END_FOR;", 0, 8),
        ("FOR #k := 1 TO 999999 DO IF #k > 3 THEN EXIT; END_IF; #d += #k; END_FOR;", 0, 6),
        ("WHILE #d * #d < #e DO #d += 1; END_WHILE;", 50, 8),
        ("#d := 1; RETURN; #d := 2;", 0, 1),
        ("#d := 6; #d *= #e + 1; #d /= 4; #d -= 1;", 2, 3),
        pytest.param("#d := #e" + " + #e * 2" * 2000 + ";", 1, 4001, id="long sum"),
        pytest.param("#b := TRUE" + " AND #e > 0" * 2000 + "; #d := 1;", 1, 1, id="long AND"),
    ],
)
def test_statement(body, e, d):
    assert run(body, e=e)["d"] == d


def test_the_watchdog_restarts_with_each_call():
    loop = Cpu(block("FOR #k := 1 TO 8 DO #d += 1; END_FOR;"), max_loop_passes=10).instance("Fb")
    loop.call()
    loop.call()
    assert loop["d"] == 16


STANDARD = """
DATA_BLOCK "Box" { S7_Optimized_Access := 'FALSE' }
STRUCT
   a : Bool; b : Bool := TRUE; c : Byte := 16#AB; e : Bool := TRUE; d : DInt := -2;
   three : Array[0..2] of Byte; r : Real := 1.0;
END_STRUCT;
BEGIN END_DATA_BLOCK
"""


def test_standard_layout():
    cpu = Cpu(STANDARD)
    image = cpu.image("Box")
    assert image.read(0, image.size).hex(" ", 2) == "02ab 0100 ffff fffe 0000 0000 3f80 0000"
    image.write(6, b"\x00\x01")
    image.write(0, b"\x01")
    assert [cpu.data("Box")[name] for name in "abcd"] == [True, False, 0xAB, -65535]
    with pytest.raises(SclError, match="leave a data block"):
        image.read(15, 2)
    with pytest.raises(SclError, match="optimised"):
        Cpu(SOURCE).image("Weights")


def test_work_memory_counts_data_blocks():
    memory = Cpu(SOURCE).work_memory()
    assert memory.data == (4 + 8 + 4) + (4 + 8 + 2 * 8 + 2)
    assert Cpu(SOURCE + block("#d := 1;")).work_memory().total == memory.total + 2 * 12
