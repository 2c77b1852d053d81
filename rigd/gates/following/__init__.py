"""Works out how each joint follows its command, and why when it does not.

The constants were tuned on simulated and recorded takes. `make bench-joints` measures a change.
"""
