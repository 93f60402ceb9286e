#include "mailbox.h"

#include "board.h"
#include "program.h"

uint16_t fw_mailbox[MAILBOX_REGISTERS];

const uint16_t *fw_take_words(int32_t *words, const uint16_t *registers, uint32_t count)
{
    for (; count > 0; count--, registers += 2) {
        *words++ = (int32_t)((uint32_t)registers[0] << 16 | registers[1]);
    }
    return registers;
}

uint16_t *fw_put_word(uint16_t *registers, uint32_t word)
{
    registers[0] = (uint16_t)(word >> 16);
    registers[1] = (uint16_t)word;
    return registers + 2;
}

static void run(uint32_t vectors)
{
    const uint16_t *request = &fw_mailbox[REGISTER_REQUEST_START];
    uint16_t *reply = &fw_mailbox[MAILBOX_REPLY_START];
    uint32_t slowest = 0;

    for (; vectors > 0; vectors--) {
        request = fw_take_words(fw_input_words, request, MAILBOX_INPUTS);
        fw_stopwatch_start();
        uint32_t status = fw_program_evaluate();
        uint32_t cycles = fw_stopwatch_cycles();
        slowest = cycles > slowest ? cycles : slowest;
        for (int i = 0; i < MAILBOX_OUTPUTS; i++) {
            reply = fw_put_word(reply, (uint32_t)fw_output_words[i]);
        }
        reply = fw_put_word(reply, status);
        fw_loop_keep_alive();
    }
    fw_put_word(&fw_mailbox[REGISTER_CYCLES_HIGH], slowest);
}

static uint16_t execute(uint16_t command, uint16_t count)
{
    if (!fw_loop_admits(command)) {
        return RESULT_ARMED;
    }
    switch (command) {
    case COMMAND_RESET:
        fw_program_reset();
        return RESULT_OK;
    case COMMAND_RUN:
        if (count < 1 || count > MAILBOX_BATCH) {
            return RESULT_BAD_COUNT;
        }
        run(count);
        return RESULT_OK;
    case COMMAND_SET_PARAMETERS:
        if (count != MAILBOX_PARAMETERS) {
            return RESULT_BAD_COUNT;
        }
        fw_take_words(fw_parameter_words, &fw_mailbox[REGISTER_REQUEST_START], count);
        return RESULT_OK;
    default:
        return fw_loop_execute(command, count);
    }
}

void fw_mailbox_start(void)
{
    fw_mailbox[REGISTER_VERSION] = LINK_VERSION;
    fw_put_word(&fw_mailbox[REGISTER_HASH_HIGH], fw_program_hash);
    fw_mailbox[REGISTER_INPUT_COUNT] = MAILBOX_INPUTS;
    fw_mailbox[REGISTER_OUTPUT_COUNT] = MAILBOX_OUTPUTS;
    fw_mailbox[REGISTER_PARAMETER_COUNT] = MAILBOX_PARAMETERS;
    fw_mailbox[REGISTER_BATCH] = MAILBOX_BATCH;
    fw_mailbox[REGISTER_REPLY_START] = MAILBOX_REPLY_START;
    fw_mailbox[REGISTER_LOOP_START] = MAILBOX_LOOP_START;
    fw_program_reset();
}

bool fw_mailbox_writable(uint32_t first, uint32_t count)
{
    return (first >= REGISTER_COMMAND && first + count <= MAILBOX_REPLY_START) ||
           (first >= MAILBOX_TIMEOUT && first + count <= MAILBOX_REGISTERS);
}

void fw_mailbox_serve(void)
{
    uint16_t done = fw_mailbox[REGISTER_DONE];
    uint16_t next = done == LAST_SEQUENCE ? 1 : done + 1;

    fw_mailbox[REGISTER_LOOP_START] = MAILBOX_LOOP_START;
    fw_loop_take_feed();
    if (fw_mailbox[REGISTER_SEQUENCE] == next) {
        fw_mailbox[REGISTER_RESULT] =
            execute(fw_mailbox[REGISTER_COMMAND], fw_mailbox[REGISTER_COUNT]);
        fw_mailbox[REGISTER_DONE] = next;
    }
}
