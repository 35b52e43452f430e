"""Writes our plan as Substrait and reads it back. The policy and the emitter see only what is read back."""
