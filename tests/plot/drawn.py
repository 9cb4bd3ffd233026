"""Reading back what a figure holds."""

import io

import numpy as np


def artists(figure, name):
    return figure.findobj(lambda artist: artist.get_gid() == name)


def points(figure, name):
    """x and y of all the lines or dots of this name."""
    return np.concatenate([line.get_xydata() for line in artists(figure, name)]).T


def bars(figure, name):
    """Left, right, bottom and top of each rectangle."""
    corners = np.concatenate([patch.get_path().vertices for patch in artists(figure, name)]).reshape(-1, 5, 2)
    return corners[:, 0, 0], corners[:, 2, 0], corners[:, 0, 1], corners[:, 2, 1]


def texts(figure):
    from matplotlib.text import Text

    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def words(figure):
    return " | ".join(text.get_text().replace("\n", " ") for text in texts(figure))


def saved(figure, kind="png"):
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind)
    return buffer.getvalue()
