"""`Kiln`: the operations that Python programs, the command line, the server, jobs and LangGraph all call."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, cast

from toolkiln.app.calls import Caller
from toolkiln.app.export_files import export_text, tools_named, write_export
from toolkiln.app.folders import export_folder
from toolkiln.app.imports import Imported, Importer
from toolkiln.app.inspection import Inspection, inspect_tool
from toolkiln.app.rechecking import Rechecker, checked_tool
from toolkiln.app.recipes import note_code, note_tool
from toolkiln.app.regressions import Tested, approved_cases, run_approved
from toolkiln.app.reports import PartGiven, Reports
from toolkiln.app.reviews import Reviewer
from toolkiln.app.saving import SaveAs, formats_of
from toolkiln.app.terms import define
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.llm.protocol import Model
from toolkiln.running.arguments import Arguments, as_object, check_arguments
from toolkiln.running.reports import run_any
from toolkiln.running.runs import for_call, reading_progress, run_snippet, table_profiles
from toolkiln.running.schema import summarise
from toolkiln.sandbox.protocol import Sandbox
from toolkiln.services import Services, shared_services
from toolkiln.settings import Settings, load_settings
from toolkiln.sources.access import PathGuard
from toolkiln.sources.fetcher import Fetcher, split_address
from toolkiln.sources.kept import keep_pasted
from toolkiln.sources.kinds import current, is_slow
from toolkiln.sources.locate import Guard, open_inputs
from toolkiln.tools.cancel import Cancel, in_thread
from toolkiln.tools.data import CATALOG, DataSource, Inputs, Profile, ReadOptions, TableDefinition
from toolkiln.tools.reply import Batch, Defined, Progress, Reply, Request, Reviewed, ToolPage, ToolSummary
from toolkiln.tools.review import Review, Verdict, Via
from toolkiln.tools.tool import ToolVersion

if TYPE_CHECKING:
    import pandas as pd
    from langchain_core.language_models import BaseChatModel

    from toolkiln.batch.report import BatchProgress, BatchReport, FileResult
    from toolkiln.pipeline.graph import Graph
    from toolkiln.pipeline.step import Witness
    from toolkiln.verify.context import Checker

logger = logging.getLogger(__name__)

Data: TypeAlias = "str | Path | list[Any] | pd.DataFrame | Inputs"
Options = ReadOptions | Mapping[str, Any] | str | None
Tables = Mapping[str, Any] | str | None


class Kiln:
    """One home's tools. Safe to share between threads; nothing starts until it is needed.

    Every expected failure is a `ToolkilnError`. A generation that is rejected is a `Reply`.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        *,
        settings: Settings | None = None,
        sandbox: Sandbox | None = None,
        model: "Model | BaseChatModel | None" = None,
        checks: "Sequence[Checker] | None" = None,
        witnesses: "Sequence[Witness] | None" = None,
    ) -> None:
        if home is not None and settings is not None:
            raise InputError("Give `home` or `settings`, not both: settings already name their home.")
        self.settings = settings or load_settings(home)
        self._services = Services(
            self.settings, sandbox=sandbox, model=None if model is None else _as_model(model)
        )
        self._checks = checks
        self._witnesses = witnesses

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._services.close()

    def generate(
        self,
        query: str,
        data_path: Data,
        *,
        follow_up: str | None = None,
        name: str | None = None,
        description: str | None = None,
        code: str | None = None,
        check: str | None = None,
        expected: Any = None,
        reuse: bool = True,
        read_options: Options = None,
        tables: Tables = None,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: Cancel | None = None,
    ) -> Reply:
        """Answers with a tool that fits, or builds, checks and promotes one.

        `code` (Python or one SELECT) needs no model. `check` is a second solution, which can confirm it.
        `follow_up` names the tool that the question builds on.
        """
        request = Request(
            query=query,
            inputs=self._inputs(data_path, read_options, tables, cancel),
            follow_up=follow_up,
            name=name,
            description=description,
            code=code,
            check=check,
            expected=expected,
            reuse=reuse,
        )
        return self.answer(request, on_progress=on_progress, cancel=cancel)

    def run(
        self,
        name: str,
        data_path: Data,
        arguments: Arguments = None,
        *,
        version: int | None = None,
        read_options: Options = None,
        tables: Tables = None,
        where: str | None = None,
        save_as: SaveAs = None,
        accept_changes: bool = False,
        guard: Guard | None = None,
        cancel: Cancel | None = None,
    ) -> Reply:
        """Runs a promoted tool in the sandbox. Never calls a model.

        `where` is a SQL condition: the tool sees only the rows that meet it.
        `save_as` names the formats of files to write: csv, parquet, xlsx or html.
        `accept_changes` runs it on data that differs so much from the checked data that it would be refused.
        """
        formats, inputs = formats_of(save_as), self._inputs(data_path, read_options, tables, cancel)
        ready = self._rechecker(inputs, arguments, cancel).ready(name, version)
        tool = for_call(ready.tool, where, accept_changes)
        reply = self._caller(guard, cancel).run(tool, inputs, arguments, ready.warnings, formats)
        reply.edits = list(ready.edits)
        return note_tool(self.settings, reply)

    def combine(
        self,
        name: str,
        parts: Sequence[PartGiven] | None = None,
        *,
        prepare: PartGiven | None = None,
        description: str | None = None,
        paths: PathGuard | None = None,
        cancel: Cancel | None = None,
    ) -> Reply:
        """Makes a report. Without `parts`, moves one to its tools' versions in service, and shows the change.

        A part is a tool's name, or has `tool` and any of `title`, `arguments`, `where` and `tables`.
        """
        guard = paths.guard if paths else None
        reports = Reports(self._services, guard, cancel, paths)
        return reports.combine(name, parts, prepare, description, self._caller(guard, cancel).sample)

    def run_many(
        self,
        name: str,
        files: str | Path | Iterable[str | Path],
        arguments: Arguments = None,
        *,
        version: int | None = None,
        read_options: Options = None,
        tables: Tables = None,
        where: str | None = None,
        accept_changes: bool = False,
        out: str | Path | None = None,
        overwrite: bool = False,
        scheduler: str | None = None,
        resume: bool = True,
        guard: Guard | None = None,
        on_file: "Callable[[FileResult, BatchProgress], None] | None" = None,
        cancel: Cancel | None = None,
    ) -> "BatchReport":
        """Runs a tool on files, folders or patterns. A bad file is reported, and the rest go on."""
        from toolkiln.batch.files import file_names
        from toolkiln.batch.run import first_inputs, run_batch

        services = self._services
        files = [files] if isinstance(files, str | os.PathLike) else list(files)
        tool = checked_tool(services.registry, name, version)
        if (
            tool is None
            or tool.baseline is None
            or tool.definitions
            or services.registry.definitions.path.exists()
        ):
            names = file_names(files, self.settings.data.roots, guard, self.settings, read_options).names
            first = self.current(first_inputs(names, read_options, tables, services, guard), cancel)
            ready = self._rechecker(first, arguments, cancel).ready(name, version)
            tool, first = self._caller(guard, cancel).for_batch(ready.tool, first)
            tables = first.tables if tool.members else tables
            for warning in (*ready.warnings, *ready.edits):
                logger.warning(warning)
        return run_batch(
            services,
            for_call(tool, where, accept_changes),
            files,
            arguments,
            read_options=read_options,
            tables=tables,
            out=out,
            overwrite=overwrite,
            scheduler=scheduler,
            resume=resume,
            guard=guard,
            on_file=on_file,
            cancel=cancel,
        )

    def run_code(
        self,
        code: str,
        data_path: "Data | None" = None,
        *,
        read_options: Options = None,
        tables: Tables = None,
        cancel: Cancel | None = None,
    ) -> Reply:
        """Runs Python or one SELECT once in the sandbox, with `df` bound. Promotes nothing."""
        inputs = self._optional_inputs(data_path, read_options, tables, cancel)
        outcome = run_snippet(self._services, code, inputs, cancel)
        if fault := outcome.fault:
            printed = f"\nIt had printed:\n{fault.stdout}" if fault.stdout.strip() else ""
            raise ToolFailedError(f"The code failed: {fault}{printed}")
        reply = Reply(status="ok", result=outcome.result, data_path=inputs.data.data_path if inputs else None)
        return note_code(self.settings, reply, code, inputs)

    def describe(
        self,
        data_path: Data,
        *,
        read_options: Options = None,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: Cancel | None = None,
    ) -> Profile:
        """How the file is read, and its columns."""
        source = self._inputs(data_path, read_options, None, cancel).data
        report = on_progress or (lambda _: None)
        tell = reading_progress(source, lambda message: report(Progress(stage="profile", message=message)))
        return self._services.sandbox.profile(source, cancel, tell)

    def missing_sandbox(self) -> str | None:
        """What to install, if it is plain that code cannot be confined here. Starts no worker."""
        return self._services.missing_sandbox()

    def slow_to_read(self, inputs: Inputs) -> list[DataSource]:
        """The tables that have yet to be read, and may take longer than a client waits."""
        return [one for one in inputs.sources if is_slow(one) and not self._services.sandbox.has_read(one)]

    def list_tables(
        self, data_path: Data, *, seconds: float | None = None, cancel: Cancel | None = None
    ) -> list[TableDefinition]:
        """The tables and views of a database file or of `db://NAME`, with their keys and comments."""
        source = self._located(data_path, None, None).data
        path = source.path
        if source.kind == "server":
            with closing(Fetcher(self.settings, cancel or Cancel(), seconds)) as fetcher:
                connection = split_address(source.data_path)[0]
                if not (file := fetcher.file_of(connection)):
                    return fetcher.catalog(connection)
            path = file
        elif source.kind not in ("file", "database"):
            raise InputError(f"{source.name} is not a database. Give a SQLite or DuckDB file, or db://NAME.")
        whole = DataSource(path=path, kind="database", variant=(CATALOG,))
        return self._services.sandbox.profile(whole, cancel).catalog

    def list_tools(self, query: str | None = None, *, limit: int = 50, offset: int = 0) -> ToolPage:
        """Tools in service: best match first, or newest first without a query."""
        found, total = self._services.registry.search(query, limit, offset)
        return ToolPage(tools=[summarise(tool) for tool in found], total=total)

    def inspect(self, name: str, version: int | None = None) -> Inspection:
        return inspect_tool(self._services.registry, name, version)

    def retire(self, name: str) -> ToolSummary:
        """Takes a tool out of service and keeps its history."""
        return summarise(self._services.registry.retire(name))

    def rollback(self, name: str, version: int | None = None) -> ToolSummary:
        """Serves `version` again: by default the one before, or the last one of a retired tool."""
        return summarise(self._services.registry.rollback(name, version))

    def define(
        self,
        data_path: Data,
        terms: Mapping[str, str | None],
        *,
        read_options: Options = None,
        cancel: Cancel | None = None,
    ) -> Defined:
        """Stores what terms mean for this kind of table, and returns all of its terms. None removes one."""
        source = self._inputs(data_path, read_options, None, cancel).data
        name = Path(source.name).stem if source.kind == "file" else source.name
        return define(self._services, name, self._services.sandbox.profile(source, cancel), terms)

    def review(
        self,
        name: str,
        verdict: Verdict,
        note: str = "",
        *,
        reading: int = 1,
        via: Via = "client",
        data_path: "Data | None" = None,
        read_options: Options = None,
        tables: Tables = None,
        cancel: Cancel | None = None,
    ) -> Reviewed:
        """Records a person's verdict on the version in service. `test` will use any `data_path` given."""
        inputs = self._optional_inputs(data_path, read_options, tables, cancel)
        return Reviewer(self._services, self.answer, via, cancel).review(
            name, verdict, note or "", reading, inputs
        )

    def test(self, names: str | Sequence[str] = (), *, cancel: Cancel | None = None) -> list[Tested]:
        """Runs approved tools on the data that they were approved on, and compares the answers."""
        return list(run_approved(self._services, [names] if isinstance(names, str) else names, cancel))

    def export_tools(
        self,
        names: str | Sequence[str] | None = None,
        path: str | Path | None = None,
        *,
        server: bool = False,
        overwrite: bool = False,
    ) -> str:
        """The export file's text, also written to `path`. With `server`, a FastMCP server's source."""
        text = export_text(tools_named(self._services.registry, names), server)
        if path is not None:
            write_export(text, Path(path).expanduser(), overwrite, self.settings.active_dir)
        return text

    def export_folder(
        self,
        folder: str | Path,
        names: str | Sequence[str] | None = None,
        *,
        with_data: bool = False,
        overwrite: bool = False,
    ) -> list[str]:
        """Writes tools, verdicts and definitions as files for git. Returns a note on any data left out."""
        tools, place = tools_named(self._services.registry, names), Path(folder).expanduser()
        return export_folder(
            self._services, tools, place, whole=not names, with_data=with_data, overwrite=overwrite
        )

    def import_tools(
        self,
        path: str | Path,
        data_path: "Data | None" = None,
        *,
        replace: bool = False,
        read_options: Options = None,
        tables: Tables = None,
        cancel: Cancel | None = None,
    ) -> list[Imported]:
        """Static checks run at once; the others on `data_path`, or else at each tool's first run."""
        inputs = self._optional_inputs(data_path, read_options, tables, cancel)
        rechecker = partial(self._rechecker, arguments=None, cancel=cancel)
        return Importer(self._services, rechecker, inputs, replace, cancel).import_all(
            Path(path).expanduser()
        )

    async def agenerate(self, query: str, data_path: Data, **options: Any) -> Reply:
        """`generate` off the event loop. Cancelling the task stops the work."""
        return await in_thread(lambda cancel: self.generate(query, data_path, cancel=cancel, **options))

    async def arun(self, name: str, data_path: Data, arguments: Arguments = None, **options: Any) -> Reply:
        return await in_thread(lambda cancel: self.run(name, data_path, arguments, cancel=cancel, **options))

    async def alist_tools(self, query: str | None = None, *, limit: int = 50, offset: int = 0) -> ToolPage:
        return await in_thread(lambda _: self.list_tools(query, limit=limit, offset=offset))

    # The operations below serve Toolkiln's own server, jobs and LangGraph node.

    def answer(
        self,
        request: Request,
        *,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: Cancel | None = None,
        checkpointer: Any = None,
        thread_id: str | None = None,
    ) -> Reply:
        """`generate` for a ready-made request. With a checkpointer, an interrupted thread resumes."""
        from toolkiln.pipeline.runner import generate

        reply = generate(
            request,
            self._services,
            checks=self._checks,
            witnesses=self._witnesses,
            on_progress=on_progress,
            cancel=cancel,
            checkpointer=checkpointer,
            thread_id=thread_id,
        )
        return note_tool(self.settings, reply)

    def try_reuse(self, request: Request, cancel: Cancel | None = None) -> Reply | None:
        """The answer of a tool that fits, found without a model. Raises at once for a bad request."""
        from toolkiln.pipeline.runner import try_reuse

        reply = try_reuse(request, self._services, cancel)
        return reply and note_tool(self.settings, reply)

    def current(self, inputs: Inputs, cancel: Cancel | None = None) -> Inputs:
        """The inputs with their tables fetched, for several steps that must see the same rows."""
        return current(inputs, self.settings, cancel)

    def graph(self, checkpointer: Any = None, *, shared: Collection[str] | None = None) -> "Graph":
        """The generation graph, compiled to use this home, sandbox and model."""
        from toolkiln.pipeline.graph import compile_graph

        return compile_graph(
            self._services, checkpointer, shared=shared, checks=self._checks, witnesses=self._witnesses
        )

    def prepare_batch(
        self,
        name: str,
        data_paths: Sequence[str],
        arguments: Arguments,
        *,
        paths: PathGuard,
        version: int | None = None,
        read_options: Options = None,
        tables: Tables = None,
        cancel: Cancel | None = None,
    ) -> Batch:
        """Checks a client's files, tool and arguments now, for a later `run_many`."""
        from toolkiln.app.batches import allowed_files
        from toolkiln.batch.run import first_inputs

        services = self._services
        files, left_out = allowed_files(data_paths, paths, read_options)
        first = first_inputs(files, read_options, tables, services, paths.guard, paths.keep)
        paths.require_allowed(first)
        fetched = self.current(first, cancel)
        ready = self._rechecker(fetched, arguments, cancel).ready(name, version)
        # A report's remembered tables, as the job may read only the files that are allowed here.
        _, fetched = self._caller(paths.guard, cancel).bound(ready.tool, fetched)
        first = Inputs(data=first.data, tables={**fetched.tables, **first.tables})
        check_arguments(ready.tool, arguments, table_profiles(services, fetched.tables, cancel))
        warnings = [*ready.warnings, *ready.edits, *left_out]
        return Batch(
            tool=ready.tool.name,
            version=ready.tool.version,
            files=files,
            first=first,
            arguments=as_object(arguments),
            warnings=warnings,
        )

    def run_embedded(
        self,
        tool: ToolVersion,
        inputs: Inputs,
        arguments: Arguments,
        find: Callable[[Any], DataSource],
        cancel: Cancel | None = None,
    ) -> Reply:
        """Runs a tool that is in no registry, as in an exported server. `find` opens a lookup table."""
        tool, inputs = Reports(self._services, cancel=cancel).with_lookups(
            tool, self.current(inputs, cancel), find
        )
        return run_any(self._services, tool, inputs, arguments, cancel)

    def approvals(self) -> dict[str, Review]:
        """By tool, those whose data is still the same."""
        return approved_cases(self._services)

    def get_tool(self, name: str) -> ToolVersion:
        """The version in service. Raises if the tool is unknown, retired or edited by hand."""
        return self._services.registry.get(name)

    def most_useful_tools(self, limit: int) -> list[ToolSummary]:
        """The tools to put in a client's own list: the most used and the newest."""
        return [summarise(tool) for tool in self._services.registry.most_useful(limit)]

    def revision(self) -> int:
        """A number that changes whenever any process changes the tools."""
        return self._services.registry.revision()

    def _caller(self, guard: Guard | None, cancel: Cancel | None) -> Caller:
        return Caller(self._services, self.answer, guard, cancel)

    def _rechecker(self, inputs: Inputs, arguments: Arguments, cancel: Cancel | None) -> Rechecker:
        return Rechecker(self._services, self.answer, inputs, arguments, cancel)

    def _optional_inputs(
        self, data_path: "Data | None", read_options: Options, tables: Tables, cancel: Cancel | None
    ) -> Inputs | None:
        if data_path is None and tables:
            raise InputError("`tables` are further tables: give the first one as `data_path`.")
        return None if data_path is None else self._inputs(data_path, read_options, tables, cancel)

    def _inputs(
        self, data_path: Data, read_options: Options, tables: Tables, cancel: Cancel | None
    ) -> Inputs:
        return self.current(self._located(data_path, read_options, tables), cancel)

    def _located(self, data_path: Data, read_options: Options, tables: Tables) -> Inputs:
        if not isinstance(data_path, Inputs):
            keep = partial(keep_pasted, self.settings)
            return open_inputs(data_path, read_options, tables, search=self.settings.data.roots, keep=keep)
        if read_options or tables:
            raise InputError("`Inputs` already holds its read options and tables: leave those two out.")
        return data_path


def _as_model(given: Any) -> Model:
    if hasattr(given, "complete"):
        return cast(Model, given)
    if not hasattr(given, "stream"):
        raise InputError("`model` takes a LangChain chat model. To name a model, set llm.models.coding.")
    from toolkiln.llm.chat_model import ChatModel

    return ChatModel(given)


def shared_kiln() -> Kiln:
    """A `Kiln` on the services that `build_graph()` uses, for callers that pass none. Never close it."""
    services = shared_services()
    kiln = Kiln.__new__(Kiln)  # `__init__` would make a second set of services.
    kiln.settings, kiln._services = services.settings, services
    kiln._checks = kiln._witnesses = None
    return kiln
