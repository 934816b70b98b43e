// Sorts Fashion-MNIST's pictures of clothes with two convolutions and two dense layers.
//
//   irc train samples/fashion_convnet.mlir
//   irc run samples/fashion_convnet.mlir --entry accuracy --weights weights.safetensors \
//       --input /usr/share/datasets/fashion-mnist/t10k-*

module attributes {
  irc.train = {learning_rate = 0.04, momentum = 0.9, schedule = cosine, warmup = 200,
               batch_size = 64, epochs = 8},
  irc.data = ["/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz",
              "/usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz"],
  irc.validate = ["/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz",
                  "/usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz"],
  irc.data_hint = "`apt install dataset-fashion-mnist` gets the data; or download its four files from https://github.com/zalandoresearch/fashion-mnist, and pass `--input train-* --validate t10k-*`"
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<3x3x1x16xf32>
  graph.variable @b1 {trainable, init = 0.0} : tensor<16xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<3x3x16x32xf32>
  graph.variable @b2 {trainable, init = 0.0} : tensor<32xf32>
  graph.variable @w3 {trainable, init = #graph.uniform<fan_in>} : tensor<1568x128xf32>
  graph.variable @b3 {trainable, init = 0.0} : tensor<128xf32>
  graph.variable @w4 {trainable, init = #graph.uniform<fan_in>} : tensor<128x10xf32>
  graph.variable @b4 {trainable, init = 0.0} : tensor<10xf32>

  // Pixels come as they are in the files, from 0 to 255.
  func.func @predict(%images: tensor<?x28x28x1xf32>) -> tensor<?x10xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %w3 = graph.read @w3
    %b3 = graph.read @b3
    %w4 = graph.read @w4
    %b4 = graph.read @b4
    %x = graph.multiply %images, 0.003921569  // 1/255
    %z1 = nn.conv2d %x, %w1, %b1 {padding = 1}
    %h1 = nn.relu %z1
    %p1 = nn.max_pool2d %h1 {size = 2}  // 14x14x16
    %z2 = nn.conv2d %p1, %w2, %b2 {padding = 1}
    %h2 = nn.relu %z2
    %p2 = nn.max_pool2d %h2 {size = 2}  // 7x7x32
    %z3 = nn.dense %p2, %w3, %b3
    %h3 = nn.relu %z3
    %scores = nn.dense %h3, %w4, %b4
    return %scores
  }

  func.func @loss(%images: tensor<?x28x28x1xf32>, %labels: tensor<?xi32>) -> tensor<f32> {
    %scores = call @predict(%images)
    %each = nn.softmax_cross_entropy %scores, %labels
    %loss = nn.mean %each
    return %loss
  }

  func.func @accuracy(%images: tensor<?x28x28x1xf32>, %labels: tensor<?xi32>) -> tensor<f32> {
    %scores = call @predict(%images)
    %guesses = graph.argmax %scores {axis = 1}
    %is_right = graph.equal %guesses, %labels
    %accuracy = graph.mean %is_right
    return %accuracy
  }
}
