"""What an xlsx sheet's XML says and the workbook reader does not: to it, #DIV/0! is just an empty cell."""

import io
import re
import zipfile
from xml.etree import ElementTree

from toolkiln.tables.limits import check_shape
from toolkiln.tables.loaded import Report
from toolkiln.wording import counted, quoted

_ERROR = re.compile(rb'<c r="(\w+)"[^<>]* t="e"[^<>]*>(?:<f[^<>]*/>|<f[^<>]*>[^<>]*</f>)?<v>([^<>]*)</v>')
_NEVER_COMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>'
)
# A cell with content, in a column from AA on or a row from 100,000 on: only those stretch a sheet too far.
_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3}|[A-Z](?=\d{6}))(\d{1,9})"[^<>]*(?<!/)>')


def sheet_xml(data: bytes, sheet: str) -> bytes:
    """Empty when the parts are not where they usually are; the workbook reader is the judge of damage."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    try:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(entry for entry in sheets if entry.get("name") == sheet)
        link_id = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (KeyError, StopIteration, ElementTree.ParseError):
        return b""


def check_extent(xml: bytes) -> None:
    """The workbook reader fills the whole rectangle, so one cell in the far corner would take all memory."""
    rows, letters = 0, b""
    for match in _FAR_CELL.finditer(xml):
        rows = max(rows, int(match[2]))
        if (len(match[1]), match[1]) > (len(letters), letters):
            letters = match[1]
    check_shape(rows, sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1])))


def warn_of_cells_without_value(xml: bytes, report: Report) -> None:
    if b't="e"' in xml and (errors := _ERROR.findall(xml)):
        cell, text = (part.decode(errors="replace") for part in errors[0])
        report.warn(
            f"Read {counted(len(errors), 'error cell')} as missing, such as {quoted(text)} in cell {cell}."
        )
    if b"</f>" in xml and (cells := _NEVER_COMPUTED.findall(xml)):
        report.warn(
            f"Read {counted(len(cells), 'formula')} with no saved result as missing, the first in cell "
            f"{cells[0].decode()}. Open the workbook in a spreadsheet program and save it to compute them."
        )
