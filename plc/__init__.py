"""An SCL checker and a virtual S7-1200 (docs/virtual-plc.md).

`cpu.Cpu` loads and runs a source, `errors.SclError` is how it fails, and `support` holds the
hand-written blocks. Text goes through `parser`, then `declarations`; `statements`, `expressions`,
`operators` and `instructions` check the code and translate it to Python in one walk.
"""
