from rigd.gates.gate import built_in_gates

GATES = built_in_gates()
