"""The process that carries out the slow parts of a shift check. It lives only as long as one."""

POLL_S = 0.2
