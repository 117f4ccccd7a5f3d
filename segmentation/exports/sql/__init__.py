"""One SELECT that labels customers where they live, exactly as `Model.label` would."""
