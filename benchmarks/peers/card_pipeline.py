"""What a team builds by hand: windows over each customer and terminal, and weekly boosting.

The features are those of Le Borgne, Siblini, Lebichot and Bontempi's handbook (2022).
Arguments: PAYMENTS CHARGEBACKS OUTPUT. Saves each payment's probability of fraud as a .npy file.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

DAY = 86400
WEEK = 7 * DAY
WINDOWS = (1, 7, 30)  # days


def seconds(times):
    return (pd.to_datetime(times) - pd.Timestamp(0)).dt.total_seconds().to_numpy()


payments, chargebacks = pd.read_parquet(sys.argv[1]), pd.read_csv(sys.argv[2])
at = seconds(payments["at"])
known_at = np.full(len(payments), np.inf)
known_at[pd.Index(payments["id"]).get_indexer(chargebacks["payment_id"])] = seconds(
    chargebacks["at"]
)


def rolling(entity, days):
    """The count and the mean of each entity's amounts in a window, in the payments' order."""
    window = payments.groupby(entity)[["at", "amount"]].rolling(f"{days}D", on="at")["amount"]
    order = np.argsort(np.argsort(payments[entity].to_numpy(), kind="stable"))
    return window.count().to_numpy()[order], window.mean().to_numpy()[order]


def frauds_a_week_behind(days):
    """For each payment, its terminal's frauds in the window that were known by its time."""
    terminal = payments["terminal"].to_numpy() * 1e10  # keeps the terminals' times apart
    enters, leaves = np.maximum(at + WEEK, known_at), at + WEEK + days * DAY
    counted = enters < leaves
    entered, left = (np.sort((terminal + times)[counted]) for times in (enters, leaves))
    return entered.searchsorted(terminal + at, "right") - left.searchsorted(terminal + at, "right")


clock = payments["at"].dt
columns = [payments["amount"], clock.day_of_week >= 5, clock.hour <= 6]
last_week, _ = rolling("terminal", 7)
for days in WINDOWS:
    count = rolling("terminal", days + 7)[0] - last_week
    columns += [*rolling("customer", days), count, frauds_a_week_behind(days) / count.clip(1)]
features = np.column_stack(columns).astype(float)

probabilities = np.full(len(payments), np.nan)
for refit_at in np.arange(at[0] // DAY * DAY + 2 * WEEK, at[-1], WEEK):
    past = (refit_at - 5 * WEEK <= at) & (at < refit_at - WEEK)
    week = (refit_at <= at) & (at < refit_at + WEEK)
    model = HistGradientBoostingClassifier(
        max_iter=150, max_depth=4, learning_rate=0.05, l2_regularization=5, early_stopping=False
    )
    model.fit(features[past], known_at[past] < refit_at)
    probabilities[week] = model.predict_proba(features[week])[:, 1]
np.save(sys.argv[3], probabilities)
