"""The fast simulator: compile a design and a C++ run loop into a library, once."""
