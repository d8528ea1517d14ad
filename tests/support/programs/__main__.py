import sys

from support.programs import DEFAULT, EVERYTHING, Program

print(Program(int(sys.argv[1]), EVERYTHING if "--subgroups" in sys.argv else DEFAULT).source)
