void exit_from_a_task();

int main() {
    exit_from_a_task();
    return 1;
}
