/* A Modbus RTU server over the mailbox: functions 3, 6 and 16. */
#pragma once

/* Takes at most one byte from the UART, and answers the request that it completes. */
void fw_modbus_poll(void);
