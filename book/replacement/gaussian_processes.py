# %% [markdown]
# # Learning wear with Gaussian processes
#
# A cell has lost some of its capacity. How much more will it lose by the next check, and how sure can you be?
# That one distribution is the {term}`transition` on which the [last chapter](mdp.ipynb) built everything.
# Nobody hands it to you, but you do have readings of other cells: here, 24 lithium-ion cells that NASA
# checked every 50 cycles ([Bole et al., 2014](../reference/bibliography.md#bole2014)).
#
# This chapter learns the transition with a Gaussian process, using the GPy library. We build several models,
# test them on cells that they have not seen, and turn the winner into a replacement policy.

# %%
from copy import deepcopy

import GPy
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

from helpers.data import nasa_cells, nasa_table
from helpers.degradation.gp import fit_gp, from_gpy
from helpers.plots.notebook import glue, show, slider, table, use_style
from helpers.plots.replacement import plot_paths
from helpers.replacement import Problem, renewal_cost, solve_gprl
from helpers.studies import load_record

use_style()

# %% tags=["parameters"]
H = 0.2  # the limit: the capacity loss at which a cell has failed; try 0.3
C_R = 10_000  # the cost of a replacement, in dollars; try 5_000
C_D = 3_000  # what a failure adds to that; try 6_000
length = 0.1  # the kernels' length scale before they see the data; try 0.2

# %% [markdown]
# Each pair of neighbouring readings is one example of a step: the {term}`level` $s$ at which it began, and
# the change $y$ that followed. GPy wants both as columns, with a row for each example.

# %%
cells = nasa_cells()
usual = cells.steps.dt == 1  # leave out four steps that span a lost check
X, Y = cells.steps.level[usual, None], cells.steps.change[usual, None]
cell = cells.steps.unit[usual]

# %% tags=["hide-input"]
LOSS, STEP = "Capacity loss (fraction)", "Loss in the next 50 cycles"
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.3))
plot_paths(left, cells).set(xlabel="Check (50 cycles each)", ylabel=LOSS)
right.plot(X, Y, ".", markersize=3)
right.axhline(Y.mean(), color="C1")
right.set(xlabel=LOSS, ylabel=STEP)
show(
    "Left: the 24 paths of capacity loss. Right: each step against its level, a wide cloud that slopes down."
)
glue("steps", len(Y))

# %% [markdown]
# The paths on the left give the {eval}`glue.steps` dots on the right. Steps shrink as a cell ages, and they
# scatter widely. Some are negative, because a rested cell recovers a little.
#
# The obvious model is the flat line, which gives every cell the same mean step. It makes young cells too slow
# and old cells too fast. We want a smooth curve, without having to choose its formula, and we want to know
# how far to trust it.
#
# ## A distribution over curves
#
# Write each step as an unknown curve $f$ plus independent noise:
#
# $$
# y = f(s) + \varepsilon, \qquad \varepsilon \sim \mathcal N(0, \sigma^2).
# $$ (gp-model)
#
# Ordinary regression gives $f$ a formula and estimates its coefficients. A {term}`Gaussian process` (GP)
# instead treats the curve itself as random. It says that the values of $f$ at any set of levels are jointly
# normal ([Rasmussen and Williams, 2006](../reference/bibliography.md#rasmussen2006)). A normal distribution
# is fixed by its means and covariances, so a GP is fixed by two functions. The *mean function* $m(s)$ is our
# guess at $f(s)$ before seeing any data. The {term}`kernel` $k(s, t)$ is the covariance of $f(s)$ and $f(t)$,
# and so says how much learning one tells us about the other.
#
# The most common kernel says that nearby levels have similar steps:
#
# $$
# k(s, t) = v \exp\Big(-\frac{(s - t)^2}{2 \ell^2}\Big).
# $$ (gp-rbf)
#
# It is called the squared exponential, or in GPy the radial basis function, `RBF`. Its *variance* $v$ sets
# how far the curve strays from the mean, and its {term}`length scale` $\ell$ sets how far you must move
# before the curve changes much. In GPy a kernel is an object, and its method `K` gives the covariance matrix
# of any levels.

# %%
kernel = GPy.kern.RBF(input_dim=1, variance=1, lengthscale=length)
print(kernel.K(np.array([[0], [length / 2], [3 * length]])).round(2))

# %% [markdown]
# The first two levels are half a length scale apart, and their values are strongly correlated. The third is
# far from both, and nearly independent of them.
#
# Other kernels state other beliefs. The *Matérn* kernels allow rougher curves, and the smaller the number in
# the name (5/2, 3/2), the rougher they are. With $r = \sqrt 3\, |s - t| / \ell$, the Matérn 3/2 is
#
# $$
# k(s, t) = v\, (1 + r)\, e^{-r}.
# $$ (gp-matern)
#
# The *linear* kernel $v\,s\,t$ is the covariance of a line through the origin with a random slope, and the
# *bias* kernel, a constant $v$, is that of a random height. The covariances of independent curves add, so a
# sum of kernels describes a sum of curves. The best way to understand a kernel is to draw curves from it.
# This distribution, before any data, is called the *prior*.

# %%
grid = np.linspace(0, 0.6, 150)[:, None]
line = GPy.kern.Bias(1) + GPy.kern.Linear(1, variances=20)
priors = {
    "RBF": GPy.kern.RBF(1, lengthscale=length),
    "Matérn 3/2": GPy.kern.Matern32(1, lengthscale=length),
    "Bias + linear": line,
    "Bias + linear + RBF": line + GPy.kern.RBF(1, variance=0.1, lengthscale=length),
}
rng = np.random.default_rng(1)
draws = {name: rng.multivariate_normal(0 * grid[:, 0], each.K(grid), 4) for name, each in priors.items()}

# %% tags=["hide-input"]
fig, axes = plt.subplots(2, 2, figsize=(6.4, 4.4), sharex=True, sharey=True)
for ax, (name, curves) in zip(axes.flat, draws.items(), strict=True):
    ax.plot(grid, curves.T, linewidth=1.2)
    ax.set_title(name)
fig.supxlabel(LOSS, fontsize="medium")
fig.supylabel("$f(s)$, on an arbitrary scale", fontsize="medium")
show(
    "Four curves from each of four priors: smooth waves, rough waves, straight lines, and gently bent lines."
)

# %% [markdown]
# Bias plus linear gives straight lines, so ordinary linear regression is a GP too. The last sum says "roughly
# a line, with some bends", which is a reasonable thing to believe about wear.
#
# ## Learning from the data
#
# The observed steps and the curve's value at a new level are jointly normal, so learning is just the rule for
# conditioning a normal distribution. For two jointly normal numbers $a$ and $b$, that rule is familiar from
# regression. Seeing $b$ moves our estimate of $a$ by $\mathrm{Cov}(a, b) / \mathrm{Var}(b)$ times the amount
# by which $b$ exceeded its mean, and lowers the variance of $a$ by $\mathrm{Cov}(a, b)^2 / \mathrm{Var}(b)$.
# Here $a$ is the curve at the new level and $b$ is all the observed steps at once, so the division becomes a
# matrix inverse.
#
# Collect the $n$ steps, less their prior means, in a vector $e$. Let $K$ be their covariance matrix, which is
# the kernel's matrix for their levels, with the noise $\sigma^2$ added on the diagonal. Let $k_*$ hold the
# covariances between the new level $s$ and the $n$ old ones. Given the data, $f(s)$ is normal with mean and
# variance
#
# $$
# \begin{aligned}
# \mu(s) &= m(s) + k_*^\top K^{-1} e, \\
# u(s) &= k(s, s) - k_*^\top K^{-1} k_*.
# \end{aligned}
# $$ (gp-predict)
#
# This distribution is the *posterior*. Its mean is the prior mean plus a weighted sum of the deviations $e$,
# in which the steps that began near $s$ count most. Its variance is the prior variance, less what the data
# explain. The next *step* has variance $u(s) + \sigma^2$, since it has noise of its own.
#
# That leaves $v$, $\ell$ and $\sigma^2$, which are called *hyperparameters* because they describe the
# distribution of curves and not one curve. We choose those that make the data most probable. The steps are
# jointly normal, so their log density, the *log marginal likelihood*, is
#
# $$
# L = -\tfrac12 e^\top K^{-1} e - \tfrac12 \log |K| - \tfrac n2 \log 2\pi.
# $$ (gp-likelihood)
#
# It is called marginal because the unknown curve has been averaged out. The first term rewards a close fit.
# The second, in which $|K|$ is the determinant, penalises flexibility: a density must integrate to 1, so a
# prior that could have fitted anything has little of it left for the data that we did see. GPy climbs $L$
# when you call `optimize`. Its search starts with variances near 1, and our steps are far smaller, so we pass
# `normalizer=True`, which standardises the steps and undoes that in predictions.

# %%
model = GPy.models.GPRegression(X, Y, GPy.kern.RBF(1, lengthscale=length), normalizer=True)
search = model.optimize()
print(search.status)
for name, value in zip(model.parameter_names(), model.param_array, strict=True):
    print(f"{name:24}{value:.3f}")

# %% tags=["hide-input"]
glue("length", f"{model.kern.lengthscale.item():.3f}")
glue("height", f"{Y.std() * model.kern.variance.item() ** 0.5:.4f}")
glue("noise", f"{Y.std() * model.likelihood.variance.item() ** 0.5:.4f}")

# %% [markdown]
# Always read the status, because GPy returns a model whether or not the search converged. The length scale is
# in the units of the level, so the curve bends over about {eval}`glue.length` of capacity. The two variances
# are in units of the steps' variance. Converted back, the curve strays about {eval}`glue.height` from the
# average step, while a single step strays about {eval}`glue.noise` from the curve. Most of what we see is
# noise.
#
# Equations {eq}`gp-predict` and {eq}`gp-likelihood` reproduce GPy's model in a few lines.

# %%
e = (Y - Y.mean()) / Y.std()
K = model.kern.K(X) + model.likelihood.variance.item() * np.eye(len(X))
k_star = model.kern.K(X, grid)
weights = np.linalg.solve(K, k_star)
mu = Y.mean() + Y.std() * weights.T @ e
u = Y.var() * (model.kern.Kdiag(grid) - (k_star * weights).sum(axis=0))

mean, doubt = model.predict_noiseless(grid)  # `predict` would add the noise
assert np.allclose(mu, mean) and np.allclose(u, doubt[:, 0])
assert np.isclose(stats.multivariate_normal(cov=K).logpdf(e[:, 0]), model.log_likelihood())

# %% [markdown]
# To see what the search was weighing, hold the other hyperparameters still and move the length scale. The
# band is much narrower than the cloud, because it leaves out the noise.


# %% tags=["hide-input"]
def plot_band(ax, mean, variance, label=""):
    middle, reach = mean.ravel(), 1.96 * np.sqrt(variance.ravel())
    ax.fill_between(grid[:, 0], middle - reach, middle + reach, alpha=0.2, linewidth=0)
    ax.plot(grid, middle, label=label)


shortfalls = []


def draw(scale):
    kernel = GPy.kern.RBF(1, model.kern.variance.item(), scale)
    trial = GPy.models.GPRegression(X, Y, kernel, noise_var=model.likelihood.variance.item(), normalizer=True)
    shortfalls.append(f"{max(model.log_likelihood() - trial.log_likelihood(), 0):.1f}")
    fig, ax = plt.subplots(figsize=(6.4, 3.2))
    ax.plot(X, Y, ".", color="0.65", markersize=3)
    plot_band(ax, *trial.predict_noiseless(grid))
    ax.set(xlabel=LOSS, ylabel=STEP, ylim=(-0.005, 0.05))
    ax.set_title(f"Log-likelihood {shortfalls[-1]} below its peak")
    return fig


scales = model.kern.lengthscale.item() * 2.0 ** np.arange(-5, 6)
alt = "The GP's mean and its 95% band for the curve, at one length scale."
slider(draw, scales, label="Length scale", alt=alt, format="{:.3f}", start=5)
glue("shortest", shortfalls[0])
glue("longest", shortfalls[-1])

# %% [markdown]
# At the shortest length scale the curve chases the noise, and the log-likelihood is {eval}`glue.shortest`
# below its peak. At the longest it is too stiff to follow the trend, and is {eval}`glue.longest` below.
# Notice also that the band widens on the right, where few cells were measured.
#
# ## Which model?
#
# We now have several candidates. One more comes from [Peng and Feng
# (2021)](../reference/bibliography.md#peng2021), who give the RBF a straight line as its mean function. GPy
# builds a mean function from *mappings*, and fits their coefficients along with the hyperparameters.


# %%
def straight_mean():
    slope = GPy.mappings.Linear(1, 1)
    slope.A[:] = 0  # GPy would start it at random
    return GPy.mappings.Additive(GPy.mappings.Constant(1, 1), slope)


rbf = GPy.kern.RBF(1, variance=0.1, lengthscale=length)
candidates = {
    "One average": (GPy.kern.Bias(1), None),
    "Bias + linear": (line, None),
    "RBF": (rbf, None),
    "Matérn 3/2": (GPy.kern.Matern32(1, variance=0.1, lengthscale=length), None),
    "Bias + linear + RBF": (line + rbf, None),
    "RBF, linear mean": (rbf, straight_mean()),
}


def fit(name, rows):
    kernel, mean = deepcopy(candidates[name])  # a fit changes its parts
    model = GPy.models.GPRegression(X[rows], Y[rows], kernel, mean_function=mean, normalizer=True)
    model.optimize(bfgs_factor=1e10)  # a looser tolerance, to save time
    return model


# %% [markdown]
# The likelihood is a poor judge between them, because it favours the models with more tuned hyperparameters
# and coefficients. A fair test uses data that the fit has not seen. Steps of one cell resemble each other, so
# we leave out whole cells. We split the cells into four groups, called *folds*, fit to three, and score the
# fourth, in turn.
#
# The score is the log of the density that the model gave to what then happened. Unlike a squared error, it
# also tests the predicted spread, and the spread is what sets the risk of failure.

# %%
fold = cell % 4
scores = pd.DataFrame(0.0, index=cell, columns=list(candidates))
for name in candidates:
    for k in range(4):
        mean, variance = fit(name, fold != k).predict(X[fold == k])
        scores.loc[fold == k, name] = stats.norm.logpdf(Y[fold == k], mean, np.sqrt(variance))[:, 0]

by_cell = scores.groupby(level=0).sum()
winner = by_cell.sum().idxmax()

# %% tags=["hide-input"]
behind = by_cell.rsub(by_cell[winner], axis=0)
summary = pd.DataFrame({"Behind the best": behind.sum(), "Standard error": behind.sem() * len(behind)})
table(
    summary.sort_values("Behind the best"),
    dict.fromkeys(summary, "{:.1f}"),
    caption="Each model's log score on left-out cells, as a gap to the best.",
)
glue("winner", winner)
glue("average_behind", f"{behind['One average'].sum():.0f}")
glue("others_behind", f"{behind.drop(columns='One average').sum().max():.1f}")

# %% [markdown]
# The winner is {eval}`glue.winner`. One average is {eval}`glue.average_behind` behind, so letting the step
# depend on the level matters. How it depends matters much less: the rest are all within
# {eval}`glue.others_behind`, which is not large beside the standard errors.
#
# ## From the winner to a policy
#
# `from_gpy` turns any GPy regression of the step on the level into a transition. `solve_gprl`, which the
# [next chapter](gprl.ipynb) builds, then solves Bellman's equation for it. Let us do that for every
# candidate, and price each threshold under the winner.

# %%
problem = Problem(limit=H, replace_cost=C_R, failure_cost=C_R + C_D)
wears = {name: from_gpy(fit(name, slice(None))) for name in candidates}
policies = {name: solve_gprl(wear, problem) for name, wear in wears.items()}

# %% tags=["hide-input"]
rows = {
    name: [
        min(each.threshold, H),
        each.cost_rate,
        float(renewal_cost(wears[winner], problem, each.threshold)),
    ]
    for name, each in policies.items()
}
columns = {"Threshold": "{:.4f}", "Its own cost ($)": "{:,.0f}", "Under the winner ($)": "{:,.0f}"}
priced = pd.DataFrame.from_dict(rows, orient="index", columns=list(columns))
table(
    priced,
    columns,
    caption="Each model's threshold, with its cost per epoch by its own account and by the winner's.",
)
_, own, judged = priced.T.to_numpy()
glue("own_spread", f"{own.max() / own.min() - 1:.1%}")
glue("judged_spread", f"{judged.max() / judged.min() - 1:.2%}")

# %% [markdown]
# The models' forecasts of the cost per epoch differ by up to {eval}`glue.own_spread`. Yet their policies,
# judged by one model, differ by only {eval}`glue.judged_spread`. The cost curve is flat near its minimum, so
# a modest error in the model does little harm to the decision. A budget needs a better model than a threshold
# does.
#
# For everyday use, `fit_gp` goes from the readings to the transition in one call, with any GPy kernel. It
# also handles steps of unequal length and large samples. With `scatter="normal"` it fits the paper's model,
# and the GPy model is its attribute `model`.

# %%
wear = fit_gp(cells, mean="linear", kernel=GPy.kern.RBF(1), scatter="normal")
mean, variance = wear.model.predict(grid)

ours = wears["RBF, linear mean"].increment(grid)
assert wear.converged and np.allclose(mean[grid < 0.5], ours.mean[grid < 0.5], atol=0.002)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(5, 4.2))
ax.plot(X, X + Y, ".", color="0.45", markersize=2.5, label="Readings")
plot_band(ax, grid + mean, variance, label="GP, with 95% of steps")
ax.plot(grid, grid, ":", color="C1", label="No change")
ax.set(xlabel="Capacity loss now", ylabel="Capacity loss 50 cycles later")
ax.legend()
show("The next level against the present one. The readings and the GP hug the diagonal of no change.")

# %% [markdown]
# This is the transition as the paper's Figure 5 draws it. It looks almost perfect, but so does the dotted
# line, which says that nothing ever wears. A picture like this cannot test a model.
#
# ## Residuals
#
# The best of six models may still be wrong. If ours is right, then each step's error, divided by its
# predicted standard deviation (sd), is an independent standard normal number. These are the *standardised
# residuals*. We look at their distribution, at whether one predicts the next, and at whether they depend on
# the *protocol*: the cells were tested in six groups, with different loads and temperatures.

# %%
mean, variance = wear.model.predict(X)
residual = ((Y - mean) / np.sqrt(variance))[:, 0]
protocol = nasa_table().groupby("unit", sort=False)["group"].first().to_numpy()[cell]

# %% tags=["hide-input"]
same_cell = np.diff(cell) == 0
fig, axes = plt.subplot_mosaic([["normal", "lag"], ["group", "group"]], figsize=(7, 5.2))
axes["normal"].plot(*stats.probplot(residual, fit=False), ".", markersize=3)
axes["normal"].axline((0, 0), slope=1, color="0.5", linewidth=1)
axes["normal"].set(xlabel="Normal quantile", ylabel="Residual (sd)")
axes["lag"].plot(residual[:-1][same_cell], residual[1:][same_cell], ".", markersize=3)
axes["lag"].set(xlabel="Residual (sd)", ylabel="Next residual (sd)")
by_protocol = pd.Series(residual).groupby(protocol).agg(["mean", "sem"]).sort_values("mean")
names = by_protocol.index.str.replace("_", " ")
axes["group"].errorbar(by_protocol["mean"], names, xerr=1.96 * by_protocol["sem"], fmt="o")
axes["group"].axvline(0, color="0.5", linewidth=1)
axes["group"].set(xlabel="Mean residual (sd), with 95% interval")
show("Residuals have heavier tails than a normal, a weak link to the next one, and differ between protocols.")
glue("covered", f"{np.mean(abs(residual) < 1.96):.0%}")
glue("far", np.sum(abs(residual) > 3))
glue("far_expected", f"{2 * stats.norm.sf(3) * len(residual):.1f}")
glue("lag", f"{np.corrcoef(residual[:-1][same_cell], residual[1:][same_cell])[0, 1]:.2f}")

# %% [markdown]
# The 95% band holds {eval}`glue.covered` of the steps, as it should. But the first panel plots the sorted
# residuals against the sorted values expected of a normal sample, and they leave the line at both ends:
# {eval}`glue.far` steps lie beyond three standard deviations, where {eval}`glue.far_expected` are expected.
# The next chapter shows [what a wrong tail can cost](gprl.ipynb#when-the-steps-are-not-normal). Neighbouring
# residuals have a correlation of {eval}`glue.lag`, and some protocols wear faster than others at the same
# level, so the level is not quite the whole state.
#
# ## Where it breaks
#
# Far from the data, the $k_*$ of an RBF or a Matérn kernel is zero, and Equation {eq}`gp-predict` returns to
# the mean function, whatever physics says.

# %% tags=["hide-input"]
far = np.linspace(0, 1, 200)[:, None]
fig, ax = plt.subplots()
ax.plot(X, Y, ".", color="0.65", markersize=3)
ax.plot(far, model.predict(far)[0], color="C2", label="RBF")
ax.plot(far, wear.model.predict(far)[0], color="C1", label="RBF, linear mean")
ax.plot(far, wear.increment(far).mean, "--", color="C0", label="The same, as a transition")
ax.axhline(0, color="0.3", linewidth=0.8)
ax.set(xlabel=LOSS, ylabel=STEP, ylim=(-0.02, 0.06))
ax.legend()
show("Past the data the RBF returns to the average, the linear mean turns negative, the transition is flat.")

# %% [markdown]
# The plain RBF goes back to the average step. The falling linear mean crosses zero and predicts a worn-out
# cell that heals, which a solver would keep for ever. So the transitions from `fit_gp` and `from_gpy` never
# let the wear slow down beyond the data, as the dashed line shows. If your limit lies beyond your readings,
# your policy rests on that assumption.
#
# The paper chose its linear mean by such an extrapolation, of the next level, from the early cycles of one
# cell of [Severson et al. (2019)](../reference/bibliography.md#severson2019). The recorded study `wearbook
# study severson` repeats that test on every sixth cell.

# %% tags=["hide-input"]
runs = pd.DataFrame(load_record("severson")["errors"])
at_200 = np.stack(runs["level"])
glue("cells", len(at_200))
glue("linear_wins", np.sum(at_200[:, :3].argmin(axis=1) == 2))
glue("beats_nothing", np.sum(at_200[:, 2] < runs["no_change"]))

# %% [markdown]
# After 200 cycles, a linear mean does beat a zero or constant one, on {eval}`glue.linear_wins` of
# {eval}`glue.cells` cells. But it beats the guess that nothing changes on only {eval}`glue.beats_nothing`.
# These cells hold steady and then fall fast, with little early warning.
#
# ## Further reading
#
# - [Rasmussen and Williams (2006)](../reference/bibliography.md#rasmussen2006) derive the regression in
#   Chapter 2, and the choice of hyperparameters in Chapter 5.
# - [Van Noortwijk (2009)](../reference/bibliography.md#vannoortwijk2009) surveys the gamma process, the usual
#   model of wear that never heals.
#
# ## Exercises
#
# ### Exercise 1 (derive): many readings at one level
#
# All $n$ steps began at the same level, the prior mean is zero, and the kernel's variance is $v$. Use
# Equation {eq}`gp-predict` to find the posterior mean and variance of the curve at that level. What happens
# to the variance of the *next step* as $n$ grows?

# %% [markdown]
# #### Solution

# %% [markdown]
# Every covariance is $v$. With $\mathbf 1$ for a vector of ones, $k_* = v \mathbf 1$ and
# $K = v \mathbf 1 \mathbf 1^\top + \sigma^2 I$. Then $K \mathbf 1 = (n v + \sigma^2) \mathbf 1$, so
# $K^{-1} k_* = v \mathbf 1 / (n v + \sigma^2)$. With $\bar y$ for the average step,
#
# $$
# \mu = \frac{n v}{n v + \sigma^2}\, \bar y, \qquad u = \frac{v \sigma^2}{n v + \sigma^2}.
# $$
#
# The mean is the average of the data, shrunk towards the prior by an amount that fades as $n$ grows. The
# doubt about the curve falls like $\sigma^2 / n$. But the next step has variance $u + \sigma^2$, so more data
# cannot remove the risk of failure. They only tell you how large it is.

# %% [markdown]
# ### Exercise 2 (code): the chance of failing
#
# A cell is 0.03 short of the limit. Use `model` to find the chance that it has failed by the next check. What
# would you get if you used `predict_noiseless` by mistake?

# %% [markdown]
# #### Solution

# %%
now = np.array([[H - 0.03]])
for name, predict in (("with_noise", model.predict), ("without_noise", model.predict_noiseless)):
    mean, variance = predict(now)
    glue(name, f"{stats.norm.sf(0.03, mean, np.sqrt(variance)).item():.1%}")

# %% [markdown]
# The chance is {eval}`glue.with_noise`. Without the noise it would seem to be {eval}`glue.without_noise`, and
# you would keep cells far too long. Nearly all the risk lies in the scatter of single steps.

# %% [markdown]
# ### Exercise 3 (explore): young cells only
#
# Suppose that you had only the steps that began below a loss of 0.1. Use `fit` to train "RBF", "Bias +
# linear" and "RBF, linear mean" on those. What does each predict for the mean step at a loss of 0.4, and does
# its 95% band for the curve hold the value that the full data give?

# %% [markdown]
# #### Solution

# %%
late, rows = np.array([[0.4]]), {}
for name in ("RBF", "Bias + linear", "RBF, linear mean"):
    mean, doubt = (each.item() for each in fit(name, X[:, 0] < 0.1).predict_noiseless(late))
    rows[name] = {"Mean": mean, "Low": mean - 1.96 * doubt**0.5, "High": mean + 1.96 * doubt**0.5}
table(
    pd.DataFrame(rows).T,
    dict.fromkeys(["Mean", "Low", "High"], "{:.4f}"),
    caption="The mean step at a loss of 0.4, with its 95% band, as predicted from young cells.",
)
glue("late", f"{model.predict(late)[0].item():.4f}")

# %% [markdown]
# The full data give {eval}`glue.late`, and none of the bands holds it. Young cells show no trend, so the
# search shrinks the kernel's variance almost to nothing, and the band takes that fitted value as known. A
# narrow band far from the data is therefore no comfort.
