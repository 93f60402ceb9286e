"""Each board's CAN controller. A frame takes no time, and no receive buffer overflows."""
