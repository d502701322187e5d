"""Really rolls clusters, and holds what happened against what the `rollout` check foretold."""
