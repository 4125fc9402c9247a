"""The parts of gfx_loops.py."""
