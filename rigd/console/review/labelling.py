"""A change of labels, as a request gives it."""

from typing import Annotated

from pydantic import ConfigDict, StringConstraints

from rigd.config.validation import validate
from rigd.console.messages import Json
from rigd.console.review.review_store import ReviewStore
from rigd.console.review.second_review import has_a_view
from rigd.episode.meta import Labels
from rigd.errors import RigdError
from rigd.store.labels import Entry
from rigd.store.relabel import MOST_NAME_LETTERS, check_labels, check_length


class Change(Labels):
    """It has no key for the verdict, and refuses those that it does not know."""

    model_config = ConfigDict(extra="forbid")

    by: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    second_review: bool = False


def label(library: ReviewStore, episode_id: str, request: Json) -> None:
    change = validate(Change, request, "The labels")
    check_length("The reviewer's name", change.by, MOST_NAME_LETTERS)
    try:
        labels = Labels.model_validate_json(
            change.model_dump_json(exclude_unset=True, exclude={"by", "second_review"})
        )
    except ValueError:
        raise RigdError("That text is not valid Unicode. Type it again.") from None
    if not labels.model_fields_set:
        raise RigdError('Say what to set, as in {"by": "ann", "outcome": "success"}.')
    meta = library.details(episode_id)["meta"]
    check_labels(labels, meta)
    if change.second_review:
        _check_second_review(change, meta["operator"], library.history(episode_id))
    library.add(episode_id, labels, by=change.by, second_review=change.second_review)


def _check_second_review(change: Change, operator: str, history: list[Entry]) -> None:
    if change.outcome is None:
        raise RigdError("A second review needs an outcome. Choose success or failure.")
    if has_a_view(operator, history, change.by):
        raise RigdError(f"{change.by} recorded or labelled this episode. Ask somebody else.")
