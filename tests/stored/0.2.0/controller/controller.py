from codegen.control import clip, where


def control(c):
    error = c.input("error", -20, 20, "K")
    gain = c.parameter("gain", 0, 2, default=0.5)
    total = c.state("total", 0, 100)
    c.update(total, clip(total + gain * c.period * error, 0, 100))
    c.output("power", where(error > 15, 100, total + 3 * error), 0, 100, "%")
    c.flag("too_hot", error < -10)
