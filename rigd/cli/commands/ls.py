from pathlib import Path
from typing import Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.errors import RigdError

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
def ls(
    store: Annotated[Path | None, typer.Argument(help="By default the station's.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List episodes, saved and refused, oldest first."""
    from rigd.config.location import find_store
    from rigd.daemon.logs import one_line
    from rigd.episode.reader import open_episode
    from rigd.episode.store import Store
    from rigd.episode.summary import summary_of

    if store and not store.is_dir():
        raise RigdError(f"There is no folder {store}. Give a store.")
    rows = []
    for path in Store(store or find_store(config)).episodes():
        try:
            with open_episode(path) as episode:
                rows.append(summary_of(path, episode))
        except RigdError as error:
            tell(str(error))
    if as_json:
        print_json(rows)
        return
    for row in rows:
        verdict = "saved" if row["saved"] else "refused"
        columns = f"{row['id']}  {verdict:7}  {row['outcome'] or '-':7}  {row['duration_s']:6.1f} s"
        print(one_line(f"{columns}  {row['reason'] or row['task']}"))
    if not rows:
        tell("There are no episodes yet.")
