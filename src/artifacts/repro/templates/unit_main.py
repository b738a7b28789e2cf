"""The end of a generated unit test."""

import sys
import unittest

from unit_tests import SuspectTest, flag_parser

if __name__ == "__main__":
    _, others = flag_parser().parse_known_args()
    SuspectTest.arguments += sys.argv[1:]
    result = unittest.main(argv=[sys.argv[0], *others], exit=False).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(3 if len(result.skipped) >= result.testsRun else 0)
