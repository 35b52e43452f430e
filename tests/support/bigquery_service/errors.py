"""https://cloud.google.com/bigquery/docs/error-messages"""

STATUSES = {"notFound": 404, "duplicate": 409, "accessDenied": 403, "responseTooLarge": 403, "internalError": 500}


class ApiError(Exception):
    def __init__(self, message, reason="invalidQuery"):
        super().__init__(message)
        self.status = STATUSES.get(reason, 400)
        self.detail = {"reason": reason, "message": message, "domain": "global"}

    @property
    def body(self):
        return {"error": {"code": self.status, "message": str(self), "errors": [self.detail]}}
