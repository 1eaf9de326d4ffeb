import sys

from verification.benchmarks import main

main(sys.argv[1:])
