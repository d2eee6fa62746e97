"""A blend of local kernel machines, boosted trees and an additive model, for whole tables.

`inputs` turns a table into `rows`, and `categories` encodes text by its mean label. `warps` maps
features to the space in which a kernel measures distance, and `learning` fits that map to one of
the `objectives`. `machines` fits a kernel in each of the `cells`, or at low rank. `members` puts
those steps together for each kind of kernel, and `blend` weighs the members. `stacking` weighs that
blend against `boosting` and `additive`. `regression` and `classification` run a whole fit, and
return one of the `models`. docs/kernels.md explains the method.
"""
