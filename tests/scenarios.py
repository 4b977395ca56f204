"""Five kinds of run, each set up over an earlier result, for the tests that interrupt them."""

from dataclasses import dataclass

from tests.support import BIG5, CLEAN, CUT, GBK, IN_PLACE, REPLAY, contents, ids, write_items


@dataclass(frozen=True)
class Scenario:
    earlier: str
    command: str
    output: str = "out"

    def set_up(self, root, decant, repeats=1):
        """Run the earlier command, then give the one under test new rows to publish."""
        write_items(root / "in/dt=1/a.parquet", *[GBK, BIG5, CUT] * repeats)
        write_items(root / "in/dt=2/a.parquet", GBK, BIG5, first_id=-2)
        decant(self.earlier + NO_LIMIT)
        if self.command.startswith("clean"):
            write_items(root / "in/dt=1/b.parquet", *[GBK, CUT] * repeats, first_id=3 * repeats + 1)

    def result(self, root):
        return contents(root / self.output), contents(root / "bad")

    def visible_ids(self, root):
        return {*ids(root / self.output), *ids(root / "bad")}


NO_LIMIT = " --max-quarantined 100%"
SCENARIOS = {
    "plain": Scenario(CLEAN, CLEAN + NO_LIMIT),
    "partition": Scenario(CLEAN, CLEAN + " --partition dt=1" + NO_LIMIT),
    "in place": Scenario(IN_PLACE, IN_PLACE + NO_LIMIT, output="in"),
    "replay": Scenario(CLEAN, REPLAY),
    "undo": Scenario(IN_PLACE, "undo --input IN --quarantine BAD", output="in"),
}
