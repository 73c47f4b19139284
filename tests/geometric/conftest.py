from tests.driver.conftest import eran, folder, refused

__all__ = ["eran", "folder", "refused"]
