"""Tuned kernels for dense layers.

All of them wrap in unsigned types on the way to a sum that is proved to fit 32 or 64 bits.
"""
