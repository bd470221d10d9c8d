"""What `--resume` compares: the settings, the keywords and the user's source files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fcgym.evaluation.benchmark.folder import RESULTS, VALIDATION_RESULTS, Submission
from fcgym.jobs import code
from fcgym.jobs.formats import as_json, typed
from fcgym.jobs.journal import JOB, SUMMARY, read_job, stored_setting
from fcgym.jobs.secrets import hide_secrets
from fcgym.jobs.storage import StorageError, differences_between, without

MAY_CHANGE = ("threads", "device")
"""Settings that change how fast a run is, and not what it learns."""
HIDDEN_SETTINGS = "a setting that is not stored, as it may be a secret"
_SUMMARIES = [RESULTS, SUMMARY], [VALIDATION_RESULTS, SUMMARY]
Checksums = dict[str, str | None]


def take_up(
    folder: Path, submission: Submission, checksums: Checksums, resume: bool, allow_edits: bool
) -> None:
    """Check that the submission may resume this folder, and take over the folder's history.

    This adds to the submission's `edits`, and to `checksums`.
    """
    if not (folder / JOB).exists():
        return
    job = read_job(folder)
    if (command := job.settings["command"]) != "benchmark":
        raise StorageError(f"{folder} is a folder of `fcgym {command}`, not of `fcgym benchmark`")
    if not (files := _files_of_runs(folder)):
        return
    stored, begun = typed(job.settings, Submission, folder / JOB), {parts[0] for parts in files}
    finished = {(task, seed) for task, seed, *rest in files if rest in _SUMMARIES}
    wanted = {(task, f"seed-{n}") for task in submission.tasks for n in range(submission.seeds)}

    tasks = [task for task in submission.tasks if task in begun]
    keyed = [task for task in tasks if task in stored.config_keys]
    differences = [
        *differences_between(_fixed(stored, tasks, keyed), _fixed(submission, tasks, keyed)),
        *(f"its run {task}/{seed} is now left out" for task, seed in sorted(finished - wanted)[:1]),
    ]
    if differences:
        raise StorageError(
            f"{folder} was made with other settings: {'; '.join(differences)}. Use another folder"
        )

    now = code.checksums_of(code.user_files()) | checksums
    edits = [name for name in job.code if now.get(name, job.code[name]) != job.code[name]]
    edits += differences_between(_editable(stored), _editable(submission))
    # An API key may have been renewed, so a changed secret gets a remark and no refusal.
    if set(edits) - {HIDDEN_SETTINGS} and not (resume and allow_edits):
        raise StorageError(
            f"the program has changed since {folder} began: {'; '.join(edits)}. Undo that, use "
            "another folder, or go on with --resume --allow-edits, which the table will mention"
        )
    submission.edits = list(dict.fromkeys([*stored.edits, *edits]))
    checksums.update({name: now[name] for name in job.code if name in now})


def begun_configs(folder: Path) -> dict[str, Any]:
    """The stored config of each task that has a run."""
    begun = {parts[0] for parts in _files_of_runs(folder)}
    configs = stored_setting(folder, True, "configs", {})
    return {task: config for task, config in configs.items() if task in begun}


def _files_of_runs(folder: Path) -> list[tuple[str, ...]]:
    paths = folder.glob("*/seed-*/**/*")
    return [path.relative_to(folder).parts for path in paths if path.is_file()]


def _fixed(submission: Submission, tasks: list[str], keyed: list[str]) -> Mapping[str, Any]:
    configs = {task: submission.configs.get(task) for task in tasks}
    fixed = {
        "track": submission.track,
        "split": submission.split,
        "is_function": bool(submission.function),
        "configs": hide_secrets(as_json(configs)),
        "keys": {task: submission.config_keys.get(task) for task in keyed},
    }
    return dict(without(fixed, MAY_CHANGE))


def _editable(submission: Submission) -> Mapping[str, Any]:
    return {"function": submission.function, "keywords": without(submission.keywords, MAY_CHANGE)}
