"""Episodes that are too much alike: copies of one motion, and objects that start in one place."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from rigd.report.corpus import Corpus
from rigd.report.model import Row

NEAR_DEG = 0.5
NEAR_DURATION_SHARE = 0.02
LEAST_MOTION_DEG = 1
NEWEST_COMPARED = 20_000
BATCH_EPISODES = 250_000
MOST_STARTS, FEWEST_STARTS = 50, 20

PATHS = f"""
    SELECT id, job, len(path_deg) AS width, duration_s, path_deg, started_s >= $1 AS is_new
    FROM details
    WHERE usable AND spread_deg > {LEAST_MOTION_DEG} AND hash(job) % $2 = $3
    ORDER BY job, width, id
"""
STARTS = f"""
    SELECT station, job AS task, count(*) AS episodes,
        min_by(grasp_deg, started_s, {MOST_STARTS}) AS first,
        max_by(grasp_deg, started_s, {MOST_STARTS}) AS last
    FROM details WHERE usable AND grasp_deg IS NOT NULL
    GROUP BY station, job, len(grasp_deg)
    HAVING count(*) >= {2 * FEWEST_STARTS} AND min(age_days) < 7
"""


def near_duplicates(corpus: Corpus) -> list[Row]:
    """Those of the newest episodes that all but copy an earlier one of their task."""
    (counts,) = corpus.rows(
        "SELECT count(*) AS usable, "
        f"list_min(max(started_s, {NEWEST_COMPARED})) - 1 AS new_s FROM episodes WHERE usable"
    )
    batches, found = -(-counts["usable"] // BATCH_EPISODES), list[Row]()
    for batch in range(batches):
        paths, start = corpus.table(PATHS, counts["new_s"], batches, batch), 0
        groups = paths.group_by(["job", "width"], use_threads=False).aggregate([([], "count_all")])
        for group in sorted(groups.to_pylist(), key=lambda g: (g["job"].encode(), g["width"])):
            if group["count_all"] > 1:
                found += _copies(paths.slice(start, group["count_all"]))
            start += group["count_all"]
    return sorted(found, key=lambda row: row["id"], reverse=True)


def _copies(paths: pa.Table) -> Iterator[Row]:
    new = np.flatnonzero(paths["is_new"].to_numpy())
    if not len(new):
        return
    angles = paths["path_deg"].combine_chunks().flatten().to_numpy().reshape(len(paths), -1)
    lengths = np.log(paths["duration_s"].to_numpy()) / NEAR_DURATION_SHARE
    points = np.column_stack([angles / NEAR_DEG, lengths])
    # A tree cannot divide equal points, and would compare each with all.
    digests = points @ np.random.default_rng(0).random(points.shape[1])
    _, firsts, same = np.unique(digests, return_index=True, return_inverse=True)
    tree = KDTree(points[firsts], balanced_tree=False)
    _, nearest = tree.query(points[new], k=4, p=np.inf, distance_upper_bound=1)
    originals = np.minimum(np.append(firsts, len(points))[nearest].min(axis=1), firsts[same[new]])
    for copy, original in zip(new[originals < new], originals[originals < new], strict=True):
        ids = (paths["id"][int(position)].as_py() for position in (copy, original))
        yield {"task": paths["job"][0].as_py(), **dict(zip(("id", "like"), ids, strict=True))}


def object_starts(corpus: Corpus) -> list[Row]:
    """The scatter of the first and the last grasps, for each task that a station did this week."""
    rows = []
    for group in corpus.table(STARTS).to_pylist():
        count = min(MOST_STARTS, group["episodes"] // 2)
        first, last = (np.array(group.pop(key)[:count]) for key in ("first", "last"))
        centre = np.vstack([first, last]).mean(axis=0)
        plane = np.linalg.svd(np.vstack([first, last]) - centre, full_matrices=False)[2][:2].T
        for key, poses in (("first", first), ("last", last)):
            # A median, so that one grasp at nothing does not pass for variety.
            distances = np.linalg.norm(poses - np.median(poses, axis=0), axis=1)
            group[f"{key}_scatter_deg"] = round(float(np.median(distances)), 2)
            group[f"{key}_points"] = np.round((poses - centre) @ plane, 1).tolist()
        before, after = group["first_scatter_deg"], group["last_scatter_deg"]
        rows.append(group | {"ratio": round(after / before, 2) if before else None})
    return sorted(rows, key=lambda r: (r["ratio"] is None, r["ratio"], r["station"], r["task"]))
