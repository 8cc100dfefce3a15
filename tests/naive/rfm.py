"""Recency, frequency, monetary value and tenure, from their definitions."""


def rfm(rows, as_of=None):
    """`rows` are (customer, time, amount, order); any of them may be None."""
    as_of = as_of or max(time.date() for _, time, _, _ in rows if time)
    answers = []
    for customer in sorted({row[0] for row in rows} - {None}):
        own = [(t.date(), x or 0, o) for c, t, x, o in rows if c == customer and t]
        own = [row for row in own if row[0] <= as_of]
        if own:
            ages = [(as_of - day).days for day, _, _ in own]
            orders = {day if order is None else order for day, x, order in own if x > 0}
            answers.append((customer, min(ages), len(orders), sum(x for _, x, _ in own), max(ages)))
    return answers
