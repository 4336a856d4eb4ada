"""The parts of one room, each of which is given only the earlier parts that it uses."""

from actors.actor import World
from actors.ports import Ports
from actors.room.activity import Activity
from actors.room.asking import Asking
from actors.room.background import BackgroundTurns
from actors.room.budget import Budget
from actors.room.cards import Cards
from actors.room.deciding import Deciding
from actors.room.deleting import Deleting
from actors.room.drafts import Drafts
from actors.room.firing import Firing
from actors.room.managing import Managing
from actors.room.members import Members
from actors.room.prompt import Prompts
from actors.room.questions import Questions
from actors.room.queue import Queue
from actors.room.resuming import Resuming
from actors.room.reviewing import Reviewing
from actors.room.running import Running
from actors.room.settings import Settings
from actors.room.sharing import Sharing
from actors.room.slow_work import SlowWork
from actors.room.starting import Starting
from actors.room.steering import Steering
from actors.room.steps import Steps
from actors.room.stop_orders import StopOrders
from actors.room.stopping import Stopping
from actors.room.takeovers import Takeovers
from actors.room.talking import Talking
from actors.room.tasks import Tasks
from actors.room.tools import RoomTools
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.unblocking import Unblocking
from actors.room.watching import Watching
from actors.room.work import UnitOfWork


class RoomParts:
    def __init__(self, name: str, world: World, ports: Ports) -> None:
        self.work = work = UnitOfWork(name, world, ports)

        # These own the room's data. Each loads its own, and records its own changes in the unit of work.
        self.settings = settings = Settings(work)
        self.transcript = transcript = Transcript(work)
        self.members = members = Members(work, settings.kind)
        self.steps = steps = Steps(work, settings, transcript)
        self.budget = budget = Budget(work, settings)
        self.stop_orders = stop_orders = StopOrders(work, transcript)
        self.cards = cards = Cards(work)
        self.drafts = drafts = Drafts(work)
        self.turns = turns = Turns(work, drafts)

        # These apply the rules, and change the room only through the parts above.
        self.queue = queue = Queue(work, settings, transcript, members, budget, turns)
        self.slow_work = slow_work = SlowWork(work, members)
        self.prompts = prompts = Prompts(settings, transcript, members)
        self.reviewing = reviewing = Reviewing(work, settings, transcript, turns)
        self.steering = steering = Steering(work, settings, transcript, members, turns, queue, prompts)
        self.sharing = sharing = Sharing(work, turns)
        self.talking = Talking(work, settings, transcript, members, steps, turns, queue, slow_work, steering)
        self.firing = Firing(work, settings, transcript, members, turns, queue, slow_work)
        self.resuming = Resuming(work, settings, transcript, members, steps, turns, queue)
        self.deciding = deciding = Deciding(work, settings, transcript, steps, turns, queue, cards)
        self.questions = Questions(work, settings, transcript, steps, turns, queue, cards, deciding)
        self.asking = asking = Asking(work, settings, transcript, members, turns, queue)
        self.tools = RoomTools(
            work, settings, transcript, members, turns, deciding, asking, sharing, slow_work
        )
        self.stopping = stopping = Stopping(settings, transcript, members, steps, stop_orders, turns, queue)
        self.takeovers = Takeovers(work, settings, transcript, members, turns, stopping)
        self.unblocking = Unblocking(transcript, members, turns, deciding, stopping)
        self.tasks = tasks = Tasks(work, settings, transcript, members, turns, queue, stopping)
        self.managing = managing = Managing(
            work, settings, transcript, members, steps, turns, cards, deciding, stopping
        )
        self.background = background = BackgroundTurns(
            work, settings, members, steps, budget, turns, stopping
        )
        self.activity = activity = Activity(work, transcript, members, budget, turns, stopping, background)
        self.starting = starting = Starting(
            work, settings, transcript, members, steps, stop_orders, turns, queue, deciding, prompts
        )
        self.running = Running(
            work,
            settings,
            transcript,
            members,
            steps,
            activity,
            drafts,
            turns,
            queue,
            deciding,
            asking,
            steering,
            sharing,
            stopping,
            background,
            slow_work,
        )
        self.watching = Watching(
            work,
            transcript,
            members,
            stop_orders,
            turns,
            queue,
            cards,
            deciding,
            starting,
            stopping,
            background,
            tasks,
            activity,
        )
        self.deleting = Deleting(
            work, settings, transcript, members, turns, queue, cards, deciding, stopping, managing, reviewing
        )
