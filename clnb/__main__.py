import sys

from clnb.cli import main

sys.exit(main())
