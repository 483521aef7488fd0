"""From two data frames to a ranked list of the accounts that are most likely fraud."""

# %% Two frames, as they might come from a database: accounts, and the transfers between them.
import numpy as np
import pandas as pd

from pyg_planetoid import build_model, fit, predict_frame, read_graph

draw = np.random.default_rng(0)
fraud = draw.random(600) < 0.15
names = np.array([f"acct-{number}" for number in range(600)])
accounts = pd.DataFrame(
    {
        "opened": pd.Timestamp("2024-01-01") - pd.to_timedelta(draw.integers(900, size=600), "D"),
        "balance": draw.lognormal(6 - fraud, 1).round(2),
        "country": draw.choice(["NO", "IT", "JP"], 600),
        "status": np.where(draw.random(600) < 0.2, np.where(fraud, "fraud", "honest"), None),
    },
    index=pd.Index(names, name="account"),
)
payer, payee = draw.integers(600, size=(2, 9000))
alike = (fraud[payer] == fraud[payee]) | (draw.random(9000) < 0.05)
transfers = pd.DataFrame({"from": names[payer[alike]], "to": names[payee[alike]]})

# %% The index names the nodes. One column holds the known labels, and the others are features.
graph = read_graph(transfers, features=accounts, label_column="status")
model = build_model("auto", graph)
fit(model, graph, seed=0)

# %% The accounts that nobody has checked, the likeliest fraud first.
table = predict_frame(model, graph)
ranked = table.query("source == 'predicted'").sort_values("p_fraud", ascending=False)
print(ranked.join(accounts[["balance", "country"]]).head(10))

truth = pd.Series(np.where(fraud, "fraud", "honest"), names)
print(f"accuracy: {(ranked['label'] == truth[ranked.index]).mean():.1%}")
