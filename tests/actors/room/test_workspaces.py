"""Projects that share a folder share one executor."""

import pytest

from actors.room import commands
from protocol import frames

pytestmark = pytest.mark.rule("one-folder")


def place(rig, runner="box", **folders):
    rig.directory.set_runner_key(runner, f"key of {runner}")
    offered = [frames.Offered(name, path, "claude") for name, path in folders.items()]
    rig.directory.offered(runner, frames.Offer(offered, True, True))
    rig.tell_rooms(commands.Recheck())


def modes(rig, *handles, room="main"):
    return [rig.start(handle, room).mode for handle in handles]


def test_of_one_folder_under_two_names_and_its_subfolder_only_one_executes(rig):
    place(rig, api="/srv/shop/api", web="/srv/shop", db="/srv/shop")
    rig.say("@api @web @db change it")
    assert modes(rig, "api", "web", "db") == ["authorised", "consultative", "consultative"]
    assert rig.turn("web").rule == "project-busy"


def test_neighbours_and_the_same_path_on_another_runner_execute_together(rig):
    place(rig, api="/srv/shop", web="/srv/shop2")
    place(rig, "other", far="/srv/shop")
    rig.room("wide", "api", "web", "far")
    rig.say("@all change it", room="wide")
    assert modes(rig, "api", "web", "far", room="wide") == ["authorised"] * 3


def test_a_direct_chat_waits_for_the_enclosing_project_across_a_restart(rig):
    place(rig, api="/srv/shop/api", web="/srv/shop")
    rig.say("@web build")
    rig.restart()
    rig.say("migrate", room="chat.api")
    assert rig.turn("api", "chat.api").rule == "turn-holds-project"
    rig.reply("web")
    assert rig.running("chat.api") == ["api"]


def test_a_running_turn_holds_the_folder_when_a_project_is_put_around_it(rig):
    rig.say("@web build")
    place(rig, api="/srv", web="/srv/web")
    rig.say("migrate", room="chat.api")
    assert rig.running("chat.api") == []
    rig.reply("web")
    assert rig.running("chat.api") == ["api"]


def test_it_holds_the_folder_even_before_its_own_room_has_heard_of_the_change(rig):
    rig.say("@web build")
    offered = [frames.Offered("api", "/srv", "claude"), frames.Offered("web", "/srv/web", "claude")]
    rig.directory.offered("box", frames.Offer(offered, True, True))
    rig.say("migrate", room="chat.api")
    assert rig.running("chat.api") == []
    rig.reply("web")
    rig.world.advance(1)
    assert rig.running("chat.api") == ["api"]
