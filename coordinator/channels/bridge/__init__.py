"""The Telegram bridge. Only `control` is imported before the owner has set a bot up."""
