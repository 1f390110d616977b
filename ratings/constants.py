"""Shared constants. The engine imports them, so this module must not import Django."""

MAX_SCORE = 5
# Arrays hold scores as integers: points multiplied by this.
SCORE_SCALE = 100
SCALED_MIDPOINT = MAX_SCORE * SCORE_SCALE // 2

# With fewer ratings, the kernel's hyperparameters are not fitted.
MIN_RATING_COUNT_TO_FIT = 100

MIN_SECRET_KEY_LENGTH = 32

# The age at which the site deletes a backup from its data directory.
BACKUP_RETENTION_DAYS = 35

MAX_EXCEL_ROW_COUNT = 2**20

MAX_SPECIFICATION_COUNT = 50
MAX_SPECIFICATION_LABEL_LENGTH = 200
MAX_SPECIFICATION_TEXT_LENGTH = 2000
