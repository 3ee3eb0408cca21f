"""A kubeconfig's `auth-provider`: the forerunner of exec plugins."""
