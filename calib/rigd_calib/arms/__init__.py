"""Arms: kinematic models, and the loop that closes through arm, camera and board."""
