"""What a user can say about the run itself."""

from typing import Annotated

from msgspec import Meta, Struct

from decant.jobs.routes.options import Route


class RunOptions(Struct, frozen=True):
    partition: tuple[str, ...] = ()
    route: Route = Route.AUTO
    in_place: bool = False
    new_only: bool = False
    corrections: str = ""
    dry_run: bool = False
    sample: Annotated[int, Meta(gt=0)] | None = None
