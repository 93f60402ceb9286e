"""Which names a declaration may use. Siemens publishes no full list, so this one is wide."""

import re

from codegen.plc.errors import SclError

MAX_LENGTH = 128

_STATEMENTS = """
    and begin by case continue do else elsif end_case end_for end_if end_region end_repeat
    end_while exit false for goto if mod not of or region repeat return then to true until while xor
"""
_DECLARATIONS = """
    at author constant data_block db en end_data_block end_function end_function_block
    end_organization_block end_struct end_type end_var eno family fb fc function function_block
    name non_retain null ob organization_block retain struct title type udt var var_in_out
    var_input var_output var_temp version
"""
_TYPES = """
    any array bool byte char counter date date_and_time dint dt dtl dword int ldt lint lreal ltime
    lword pointer real s5time sint string time time_of_day timer tod udint uint ulint usint variant
    void wchar word wstring
"""
_INSTRUCTIONS = """
    abs acos asin atan ceil cos exp floor frac limit ln max min mux norm_x rol ror round runtime
    scale_x sel shl shr sin sqr sqrt swap tan trunc
"""
_KEYWORDS = frozenset(f"{_STATEMENTS} {_DECLARATIONS} {_TYPES} {_INSTRUCTIONS}".split())
_IEC_WORDS = """
    abstract action add adr adrinst andn atan2 bit bitadr cal calc calcn class concat configuration
    ctd ctu ctud delete div end_action end_class end_configuration end_interface end_method
    end_namespace end_program end_property end_resource end_step end_transition end_union eq expt
    extends f_edge f_trig final find from ge gt implements indexof ini initial_step insert interface
    internal interval jmp jmpc jmpcn ld ldate ldn le left len log lt ltod method mid move mul
    namespace ne on orn overlap override params persistent priority private program property
    protected public r r_edge r_trig read_only read_write ref ref_to reference replace resource ret
    retc retcn right rs s single sizeof sr st step stn sub super task this tof ton tp transition
    trunc_int union using uxint var_access var_config var_external var_global var_inst var_stat with
    wstring xint xorn xsizeof xword
"""
IEC_WORDS = frozenset(_IEC_WORDS.split())
"""Also taken in plain Structured Text, by the standard or by CODESYS and TwinCAT."""
_ADDRESS = re.compile(r"([iqm][xbwd]|db[xbwd]?|fb|fc|ob|udt)\d+")
_PLAIN = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")


def is_reserved(name: str) -> bool:
    key = name.lower()
    source, _, target = key.partition("_to_")
    is_conversion = {source, target} <= set(_TYPES.split())
    return key in _KEYWORDS or is_conversion or bool(_ADDRESS.fullmatch(key))


def check_name(name: str, is_quoted: bool) -> None:
    if len(name) > MAX_LENGTH:
        raise SclError(f"the name {name} has more than {MAX_LENGTH} characters")
    if is_quoted:
        return
    if is_reserved(name):
        raise SclError(f"the name {name} is a keyword, an instruction or an address")
    if not _PLAIN.fullmatch(name):
        raise SclError(
            f"the name {name} may have only letters, digits and single inner underscores"
        )
