from tests.agent.fixtures import api, home, project

__all__ = ["api", "home", "project"]
