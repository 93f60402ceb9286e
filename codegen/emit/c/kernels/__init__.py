"""Tuned kernels for dense layers with weights of up to 16 bits.

All of them wrap in `uint32_t` on the way to a sum that is proved to fit 32 bits.
"""
