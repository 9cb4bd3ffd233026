"""Small random changes to text and to nested lists and dicts."""

import copy


def mangled(rng, text, pieces):
    """Text or bytes, with up to three stretches cut, repeated or replaced by one of the `pieces`."""
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 1, 3, 10])
        middle = rng.choice([rng.choice(pieces), rng.choice(pieces), text[:0], text[start:end] * 2])
        text = text[:start] + middle + text[end:]
    return text


def change(rng, document, values):
    """Change one place in the document, and say which and how."""
    parent, path = document, []
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        path.append(key)
        if not isinstance(parent[key], dict | list) or not parent[key] or rng.random() > 0.88:
            break
        parent = parent[key]
    old, way = parent[key], rng.random()
    alike = [value for value in values if type(value) is type(old)]
    if way < 0.5 and alike:
        parent[key] = copy.deepcopy(rng.choice(alike))
    elif way < 0.8:
        parent[key] = copy.deepcopy(rng.choice(values))
    elif way < 0.88:
        parent[key] = copy.deepcopy(rng.choice(list(parent.values() if isinstance(parent, dict) else parent)))
    elif way < 0.94:
        parent[key] = copy.deepcopy(rng.choice([old[::-1], old + old[:1]]) if isinstance(old, list) else [old])
    else:
        del parent[key]
        return path, "deleted"
    return path, repr(parent[key])[:100]
