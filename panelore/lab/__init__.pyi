# The public names. Each is imported when it is first used.

from .fleets import Fleet as Fleet
from .fleets import conversation as conversation
from .fleets import fleet as fleet
from .histories import history as history
from .real.fleets import RealFleet as RealFleet
from .real.fleets import real_fleet as real_fleet
from .restarts import reboot as reboot
from .restarts import restart as restart
from .shims import shim_trap as shim_trap
from .showcase import machines as machines
from .showcase import stories as stories
from .worlds import World as World
from .worlds import wait_for as wait_for
from .worlds import world as world
