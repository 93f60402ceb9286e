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
