"""An SCL checker and a virtual S7-1200."""
