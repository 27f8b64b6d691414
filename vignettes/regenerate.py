"""Run the scripts as notebooks, and draw the README's figure: python vignettes/regenerate.py [NAME ...]"""

import base64
import io
import os
import sys
from pathlib import Path

import jupytext
import nbformat
import numpy as np
from nbclient import NotebookClient
from PIL import Image
from scipy.spatial import KDTree

import statlin as sl

HERE = Path(__file__).resolve().parent
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def small(png: bytes) -> bytes:
    """The picture in its 256 commonest colours, at about a third of the size. Pillow's own palettes merge pale ones."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    codes, where, counts = np.unique(pixels @ [65536, 256, 1], return_inverse=True, return_counts=True)
    colours = codes[:, None] // [65536, 256, 1] % 256
    palette = colours[np.argsort(-counts, kind="stable")[:256]]
    image = Image.fromarray(KDTree(palette).query(colours)[1][where].astype(np.uint8))
    image.putpalette(palette.ravel().tolist())
    buffer = io.BytesIO()
    image.save(buffer, "PNG", optimize=True)
    return buffer.getvalue()


def is_progress_bar(output: nbformat.NotebookNode) -> bool:
    """Whether an output is a widget, or the blank that a finished text bar leaves."""
    blank = output.get("name") == "stderr" and not output.text.strip()
    return blank or "application/vnd.jupyter.widget-view+json" in output.get("data", ())


def regenerate(script: Path) -> None:
    """Write the executed notebook beside its script, with nothing in it that differs from one run to the next."""
    notebook = jupytext.read(script)
    client = NotebookClient(notebook, kernel_name=KERNEL["name"], record_timing=False, coalesce_streams=True)
    client.execute(env={**os.environ, "MPLBACKEND": "inline"})  # any other backend would leave the figures out
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {}
        if cell.cell_type == "code":  # a slow machine shows progress bars
            cell.outputs = [output for output in cell.outputs if not is_progress_bar(output)]
        for output in cell.get("outputs", ()):
            if output.get("name") == "stderr":
                sys.exit(f"{script.name} gave a warning:\n{output.text}")
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = base64.b64encode(small(base64.b64decode(output.data["image/png"]))).decode()
    nbformat.write(notebook, script.with_suffix(".ipynb"))


def draw_forest_plot(path: Path) -> None:
    """The odds ratios of the heart model."""
    fit = sl.logit("chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age", sl.datasets.saheart())
    buffer = io.BytesIO()
    sl.plot.odds_ratios(fit, per={"age": 10, "sbp": 10}).figure.savefig(buffer, dpi=110)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(small(buffer.getvalue()))


if __name__ == "__main__":
    scripts = {path.stem: path for path in sorted(HERE.glob("*.py")) if path.stem != "regenerate"}
    if unknown := set(sys.argv[1:]) - set(scripts):
        sys.exit(f"There is no notebook {min(unknown)!r}. Choose from {', '.join(scripts)}.")
    for name in sys.argv[1:] or scripts:
        regenerate(scripts[name])
        print(f"Wrote {name}.ipynb")
    draw_forest_plot(HERE.parent / "docs" / "img" / "heart.png")
